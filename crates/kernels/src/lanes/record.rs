//! Structs in lanes, whose fields keep their names.

use bytemuck::Pod;

use super::{Bits, Float};

/// What a [`record!`] can have as a field: a number of at most 32 bits, an array of fields, or another record.
pub(crate) trait Field: Pod {
    /// One such value in each lane.
    type InLanes<F: Float>: Copy;

    /// The field that begins at byte `offset` of a struct, given each word of that struct in lanes.
    fn at<F: Float>(words: &[F], offset: usize) -> Self::InLanes<F>;

    fn of_lane<F: Float>(values: &Self::InLanes<F>, lane: usize) -> Self;
}

impl Field for f32 {
    type InLanes<F: Float> = F;

    #[inline(always)]
    fn at<F: Float>(words: &[F], offset: usize) -> F {
        words[offset / 4]
    }

    #[inline(always)]
    fn of_lane<F: Float>(values: &F, lane: usize) -> f32 {
        values.lane(lane)
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            type InLanes<F: Float> = F::Bits;

            #[inline(always)]
            fn at<F: Float>(words: &[F], offset: usize) -> F::Bits {
                words[offset / 4].to_bits() >> (8 * (offset % 4)) as u32 & u32::from(Self::MAX)
            }

            #[inline(always)]
            fn of_lane<F: Float>(values: &F::Bits, lane: usize) -> Self {
                values.lane(lane) as Self
            }
        }
    )*};
}

integer_fields!(u8, u16, u32);

impl<T: Field, const N: usize> Field for [T; N] {
    type InLanes<F: Float> = [T::InLanes<F>; N];

    #[inline(always)]
    fn at<F: Float>(words: &[F], offset: usize) -> Self::InLanes<F> {
        let mut elements = [T::at(words, offset); N];
        for i in 1..N {
            elements[i] = T::at(words, offset + i * size_of::<T>());
        }
        elements
    }

    #[inline(always)]
    fn of_lane<F: Float>(values: &Self::InLanes<F>, lane: usize) -> Self {
        let mut elements = [T::zeroed(); N];
        for i in 0..N {
            elements[i] = T::of_lane::<F>(&values[i], lane);
        }
        elements
    }
}

/// Declares a struct, and a twin named by `#[in_lanes(…)]` that holds one such struct in each lane.
///
/// The twin has the same fields. Its `load` takes a struct for each lane, and its `lane` gives one back. A field that
/// is not used is not loaded.
macro_rules! record {
    (
        #[in_lanes($twin:ident)]
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        #[doc = concat!("A [`", stringify!($name), "`] in each lane.")]
        #[derive(Clone, Copy)]
        pub(crate) struct $twin<F: $crate::lanes::Float> {
            $($field_visibility $field: <$type as $crate::lanes::Field>::InLanes<F>,)*
        }

        #[allow(dead_code, reason = "most records go one way")]
        impl<F: $crate::lanes::Float> $twin<F> {
            #[inline(always)]
            $visibility fn load<'a>(l: impl $crate::lanes::Lanes<F = F>, of_lane: impl FnMut(usize) -> &'a $name) -> Self {
                let words: [F; size_of::<$name>() / 4] = l.transpose(of_lane);
                <$name as $crate::lanes::Field>::at(&words, 0)
            }

            #[inline(always)]
            $visibility fn lane(&self, lane: usize) -> $name {
                $name { $($field: <$type as $crate::lanes::Field>::of_lane::<F>(&self.$field, lane),)* }
            }
        }

        impl $crate::lanes::Field for $name {
            type InLanes<F: $crate::lanes::Float> = $twin<F>;

            #[inline(always)]
            fn at<F: $crate::lanes::Float>(words: &[F], offset: usize) -> $twin<F> {
                use core::mem::offset_of;
                $twin { $($field: <$type as $crate::lanes::Field>::at(words, offset + offset_of!($name, $field)),)* }
            }

            #[inline(always)]
            fn of_lane<F: $crate::lanes::Float>(values: &$twin<F>, lane: usize) -> Self {
                values.lane(lane)
            }
        }
    };
}

pub(crate) use record;
