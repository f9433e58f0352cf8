//! Shared pointers. An archive holds an object where the first pointer to it is, and its number at every other.

use std::any::Any;
use std::rc::Rc;

use super::{Archive, Class, Load, Name};
use crate::Invalid;

/// What a pointer turns out to point to.
pub enum Target {
    Null,
    /// An object that was read before.
    Known(Rc<dyn Any>),
    /// An object whose members follow, and which is then given to [`Archive::keep`].
    New {
        /// Its class, if that is derived from the pointer's.
        class: String,
    },
}

pub trait Pointee: Sized + 'static {
    /// Whether it is an abstract base, so that the archive names the class of each object.
    const IS_ABSTRACT: bool;
    /// The version of that class, or of each that is derived from it.
    const VERSION: u32;

    /// Reads the members of an object of `class`.
    fn load_members(archive: &mut impl Archive, class: &str) -> Result<Self, Invalid>;
}

/// A `std::shared_ptr` or `boost::shared_ptr`.
pub struct Shared<T>(pub Option<Rc<T>>);

impl<T: Pointee> Load for Shared<T> {
    const VERSION: u32 = 1;

    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.enter(name, Some(Class::of::<Self>()))?;
        let object = match archive.pointer(T::IS_ABSTRACT, T::VERSION)? {
            Target::Null => None,
            Target::Known(object) => Some(
                object
                    .downcast()
                    .map_err(|_| archive.invalid("a pointer's object is of another class".to_owned()))?,
            ),
            Target::New { class } => {
                let object = Rc::new(T::load_members(archive, &class)?);
                archive.keep(object.clone());
                Some(object)
            }
        };
        archive.leave().map(|()| Self(object))
    }
}

/// A `boost::array` or `std::array` of `N` objects.
pub struct StdArray<T, const N: usize>(pub Vec<T>);

impl<T: Load, const N: usize> Load for StdArray<T, N> {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.enter(name, Some(Class::of::<Self>()))?;
        super::enter_array(archive, Name::Is("elems"), N)?;
        let items = (0..N).map(|_| T::load(archive, super::ITEM)).collect::<Result<_, _>>()?;
        archive.leave()?;
        archive.leave().map(|()| Self(items))
    }
}
