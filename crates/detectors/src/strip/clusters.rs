//! The clusters of a batch: on the device, on their way to the host, and there.

use hitforge_kernels::strip::cluster::ClusterView;
use hitforge_runtime::{Buffer, Collections, Columns, Download, HostArray, Queue};

use crate::Result;

/// Defines the three forms, which have the same columns.
macro_rules! forms {
    ($($column:ident: $type:ty,)*) => {
        /// The clusters of a batch, on the device.
        ///
        /// A later kernel reads them through [`view`](Self::view). They can be moved, and cannot be cloned:
        ///
        /// ```compile_fail
        /// fn copy(clusters: hitforge_detectors::strip::Clusters) -> [hitforge_detectors::strip::Clusters; 2] {
        ///     [clusters.clone(), clusters]
        /// }
        /// ```
        pub struct Clusters {
            $(pub(super) $column: Buffer<$type>,)*
            pub(super) true_cluster: Option<Buffer<u8>>,
        }

        /// [`Clusters`] on their way to the host.
        pub struct ClusterDownload<'q> {
            $($column: Download<'q, $type>,)*
            true_cluster: Option<Download<'q, u8>>,
        }

        /// [`Clusters`] on the host.
        pub struct HostClusters {
            $(#[doc = concat!("[`ClusterView::", stringify!($column), "`].")] pub $column: HostArray<$type>,)*
            /// [`ClusterView::true_cluster`], if rejected candidates were kept.
            pub true_cluster: Option<HostArray<u8>>,
        }

        impl Clusters {
            /// A view for a kernel on the same queue to read.
            pub fn view(&self) -> ClusterView<'_> {
                let true_cluster = self.true_cluster.as_ref().map(Buffer::read).unwrap_or_default();
                ClusterView { $($column: self.$column.read(),)* true_cluster }
            }

            /// Starts moving them to the host, and returns at once. On the CPU nothing is copied.
            pub fn download(self, queue: &Queue) -> Result<ClusterDownload<'_>> {
                let true_cluster = self.true_cluster.map(|flags| queue.download(flags)).transpose()?;
                Ok(ClusterDownload { $($column: queue.download(self.$column)?,)* true_cluster })
            }
        }

        impl ClusterDownload<'_> {
            /// Waits until they have arrived.
            pub fn wait(self) -> Result<HostClusters> {
                let true_cluster = self.true_cluster.map(Download::wait).transpose()?;
                Ok(HostClusters { $($column: self.$column.wait()?,)* true_cluster })
            }
        }
    };
}

forms! {
    event_offsets: u32,
    det_id: u32,
    first_strip: u16,
    size: u16,
    adc_offsets: u32,
    adcs: u8,
    barycenter: f32,
    charge: u32,
}

impl Clusters {
    /// The number of clusters in all events.
    pub fn len(&self) -> usize {
        self.det_id.len()
    }

    /// Whether there is no cluster.
    pub fn is_empty(&self) -> bool {
        self.det_id.is_empty()
    }

    /// Adds them as the collection `SiStripCluster`.
    pub fn add_to(self, out: &mut Collections) {
        let mut columns = Columns::new()
            .with("detId", self.det_id)
            .with("firstStrip", self.first_strip)
            .with("size", self.size)
            .with_lists("adcs", self.adc_offsets, self.adcs)
            .with("barycenter", self.barycenter)
            .with("charge", self.charge);
        if let Some(flags) = self.true_cluster {
            columns = columns.with_bools("trueCluster", flags);
        }
        out.add(&["SiStripCluster"], self.event_offsets, columns);
    }
}

impl HostClusters {
    /// A view with the same accessors as a kernel has.
    pub fn view(&self) -> ClusterView<'_> {
        ClusterView {
            event_offsets: (*self.event_offsets).into(),
            det_id: (*self.det_id).into(),
            first_strip: (*self.first_strip).into(),
            size: (*self.size).into(),
            adc_offsets: (*self.adc_offsets).into(),
            adcs: (*self.adcs).into(),
            barycenter: (*self.barycenter).into(),
            charge: (*self.charge).into(),
            true_cluster: self.true_cluster.as_deref().unwrap_or_default().into(),
        }
    }
}
