//! The one way to declare a kernel, and the structs within it.
//!
//! A kernel's bytes go to the GPU as they are, so both compilers must lay them out alike. The PTX holds a digest of each
//! kernel's layout beside its entry point, and the host compares it with its own before a launch.

use bytemuck::NoUninit;

/// What a kernel may hold: a view, a plain value, or a struct of those that `argument!` has declared.
pub trait Argument {
    /// A digest of the names, places and sizes of its parts.
    const LAYOUT: u64;

    /// Ends the rehearsal's watch over its views. Before a run, it lets the compiler leave out those checks.
    #[inline(always)]
    fn unwatch(&mut self) {}
}

impl<T: NoUninit> Argument for T {
    const LAYOUT: u64 = Layout::of::<T>("value").0;
}

pub trait Declared: Argument + Sealed {
    /// The name of its entry point, which is that of the struct.
    const NAME: &'static str;
}

/// Other crates cannot name this trait, and so cannot implement [`Declared`].
pub trait Sealed {}

/// An [`Argument::LAYOUT`] in the making.
pub(crate) struct Layout(pub u64);

impl Layout {
    pub const fn of<T>(name: &str) -> Self {
        Self(0).field(name, size_of::<T>(), align_of::<T>() as u64)
    }

    pub const fn field(mut self, name: &str, offset: usize, layout: u64) -> Self {
        let mut letters = name.as_bytes();
        while let [letter, rest @ ..] = letters {
            self = self.with(*letter as u64);
            letters = rest;
        }
        self.with(offset as u64).with(layout)
    }

    /// Any large odd factor would do.
    const fn with(self, value: u64) -> Self {
        Self((self.0.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// Declares a struct of [`Argument`]s, for kernels to hold. A field needs a comment only where its name and type do not tell.
macro_rules! argument {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$($parameter:tt $(: $bound:path)? $(= $default:ty)?),+>)? {
            $($(#[$doc:meta])* $visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[repr(C)]
        pub struct $name $(<$($parameter $(: $bound)? $(= $default)?),+>)? {
            $($(#[$doc])* $visibility $field: $type,)*
        }

        impl $(<$($parameter $(: $bound)?),+>)? $crate::kernel::Argument for $name $(<$($parameter),+>)? {
            const LAYOUT: u64 = $crate::kernel::Layout::of::<Self>("struct")
                $(.field(
                    stringify!($field),
                    core::mem::offset_of!(Self, $field),
                    <$type as $crate::kernel::Argument>::LAYOUT,
                ))*
                .0;

            #[inline(always)]
            fn unwatch(&mut self) {
                $($crate::kernel::Argument::unwatch(&mut self.$field);)*
            }
        }
    };
}

/// Declares a kernel's struct, as `argument!` does. On the GPU it adds the entry point and the digest of the layout.
macro_rules! kernel {
    ($(#[$meta:meta])* pub struct $name:ident<$lifetime:tt> $fields:tt) => {
        $crate::kernel::argument! {
            $(#[$meta])*
            pub struct $name<$lifetime> $fields
        }

        impl $crate::kernel::Sealed for $name<'_> {}

        impl $crate::kernel::Declared for $name<'_> {
            const NAME: &'static str = stringify!($name);
        }

        #[cfg(target_arch = "nvptx64")]
        #[allow(unsafe_code, improper_ctypes_definitions)]
        const _: () = {
            #[unsafe(export_name = concat!("layout_of_", stringify!($name)))]
            static LAYOUT: u64 = <$name as $crate::kernel::Argument>::LAYOUT;

            #[unsafe(export_name = stringify!($name))]
            extern "ptx-kernel" fn entry(mut kernel: $name, items: usize) {
                let item = $crate::kernel::thread::index();
                if item < items {
                    $crate::kernel::Kernel::run(&mut kernel, $crate::lanes::One, item..item + 1);
                }
            }
        };
    };
}

pub(crate) use argument;
pub(crate) use kernel;
