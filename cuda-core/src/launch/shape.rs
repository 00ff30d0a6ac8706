//! How many threads a launch has, and how they are grouped.

/// The size of a grid, block or cluster: a number, or a tuple or array of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions(pub(super) [u32; 3]);

impl From<u32> for Dimensions {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dimensions {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dimensions {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self([x, y, z])
    }
}

impl From<[u32; 2]> for Dimensions {
    fn from([x, y]: [u32; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[u32; 3]> for Dimensions {
    fn from(all: [u32; 3]) -> Self {
        Self(all)
    }
}

/// The threads that run a kernel: what CUDA C++ puts between `<<<` and `>>>`.
///
/// Start with [`linear`](Self::linear), [`grid`](Self::grid) or [`new`](Self::new). The GPU's and
/// the kernel's limits are checked when it is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "pass it to a kernel's method"]
pub struct Launch {
    pub(super) extent: Extent,
    pub(super) block: Option<Dimensions>,
    pub(super) cluster: Option<Dimensions>,
    pub(super) shared_memory: usize,
    pub(super) cooperative: bool,
    /// An address rather than a pointer, so that a launch can be sent to another thread.
    pub(super) stream: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// `None` for a number that no `u64` holds.
    Threads(Option<u64>),
    Blocks(Dimensions),
}

impl Launch {
    #[inline]
    fn of(extent: Extent) -> Self {
        Self { extent, block: None, cluster: None, shared_memory: 0, cooperative: false, stream: 0 }
    }

    /// At least this many threads, in a row. The last block can have more than are needed, so the
    /// kernel must check its index. With 0 nothing is launched.
    #[inline]
    pub fn linear(threads: impl ::core::convert::TryInto<u64>) -> Self {
        Self::of(Extent::Threads(threads.try_into().ok()))
    }

    /// A grid of this many blocks.
    #[inline]
    pub fn grid(blocks: impl Into<Dimensions>) -> Self {
        Self::of(Extent::Blocks(blocks.into()))
    }

    /// The same as `Launch::grid(grid).block(block)`.
    #[inline]
    pub fn new(grid: impl Into<Dimensions>, block: impl Into<Dimensions>) -> Self {
        Self::grid(grid).block(block)
    }

    /// Gives each block this many threads. The default is 256, or the kernel's limit if lower.
    #[inline]
    pub fn block(mut self, threads: impl Into<Dimensions>) -> Self {
        self.block = Some(threads.into());
        self
    }

    /// Gives each block this much dynamic shared memory. More than 48 KiB needs no opting in.
    #[inline]
    pub fn shared_memory(mut self, bytes: usize) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Groups the blocks in clusters of this size, which needs compute capability 9.0.
    #[inline]
    pub fn cluster(mut self, blocks: impl Into<Dimensions>) -> Self {
        self.cluster = Some(blocks.into());
        self
    }

    /// Runs all blocks at once, so that the kernel can synchronise its whole grid.
    #[inline]
    pub fn cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }
}
