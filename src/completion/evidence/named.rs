//! Features that know their own names.

/// One number, or several that share a name.
pub(super) trait Values {
    const ZERO: Self;
    const COUNT: usize;
    fn values(&self) -> &[f32];
}

impl Values for f32 {
    const ZERO: Self = 0.0;
    const COUNT: usize = 1;
    fn values(&self) -> &[f32] {
        std::slice::from_ref(self)
    }
}

impl<const N: usize> Values for [f32; N] {
    const ZERO: Self = [0.0; N];
    const COUNT: usize = N;
    fn values(&self) -> &[f32] {
        self
    }
}

/// What a source tells the gate about one candidate. [`features!`] implements it.
pub(super) trait Features: Sized {
    const ZERO: Self;
    /// The name of each field, and how many numbers it has.
    const FIELDS: &[(&str, usize)];
    const WIDTH: usize;
    /// Writes the numbers to the start of `row`.
    fn write(&self, row: &mut [f32]);
}

/// Declares a struct of features. Stored weights know them by the names of its fields, so renaming one needs a migration.
macro_rules! features {
    (struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name { $($(#[$doc])* $field: $type,)* }

        const _: () = {
            use super::named::{Features, Values};
            impl Features for $name {
                const ZERO: Self = Self { $($field: Values::ZERO,)* };
                const FIELDS: &[(&str, usize)] = &[$((stringify!($field), <$type>::COUNT),)*];
                const WIDTH: usize = 0 $(+ <$type>::COUNT)*;
                fn write(&self, mut row: &mut [f32]) {
                    $(row.split_off_mut(..<$type>::COUNT).expect("a row has room").copy_from_slice(self.$field.values());)*
                }
            }
        };
    };
}
pub(super) use features;
