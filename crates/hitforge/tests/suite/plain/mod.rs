//! The two fits in double precision, written as plainly as possible and sharing no code with the kernels' fits.

pub mod mahi;
pub mod multifit;

type Vector = Vec<f64>;
type Matrix = Vec<Vector>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Gaussian elimination with partial pivoting.
fn solve(matrix: &Matrix, vector: &[f64]) -> Vector {
    let size = vector.len();
    let mut rows: Matrix =
        matrix.iter().zip(vector).map(|(row, value)| [row, &[*value][..]].concat()).collect();
    for column in 0..size {
        let pivot = (column..size).max_by(|&a, &b| rows[a][column].abs().total_cmp(&rows[b][column].abs()));
        rows.swap(column, pivot.unwrap());
        let pivot = rows[column].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|&(other, _)| other != column) {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(value, above)| *value -= factor * above);
        }
    }
    rows.iter().enumerate().map(|(i, row)| row[size] / row[i]).collect()
}

/// Lawson and Hanson's algorithm for `x ≥ 0` nearest to `gram · x = target`, from 0 and one unknown at a time.
fn nnls(gram: &Matrix, target: &[f64]) -> Vector {
    let (mut x, mut free) = (vec![0.0; target.len()], Vec::new());
    loop {
        let slope = |j: usize| (target[j] - dot(&gram[j], &x)) / gram[j][j].sqrt();
        let bound = (0..x.len()).filter(|&j| !free.contains(&j) && slope(j) > 1e-9);
        let Some(steepest) = bound.max_by(|&a, &b| slope(a).total_cmp(&slope(b))) else { return x };
        free.push(steepest);
        loop {
            let pick = |row: &[f64]| free.iter().map(|&j| row[j]).collect::<Vector>();
            let goal = solve(&free.iter().map(|&j| pick(&gram[j])).collect(), &pick(target));
            let stops = free.iter().zip(&goal).filter(|&(_, &goal)| goal <= 0.0);
            let first = stops.map(|(&j, goal)| (x[j] / (x[j] - goal), j)).min_by(|a, b| a.0.total_cmp(&b.0));
            let fraction = first.map_or(1.0, |(fraction, _)| fraction);
            free.iter().zip(&goal).for_each(|(&j, goal)| x[j] += fraction * (goal - x[j]));
            let Some((_, stopped)) = first else { break };
            x[stopped] = 0.0;
            free.retain(|&j| j != stopped);
        }
    }
}
