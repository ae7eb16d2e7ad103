//! Values that a test can hand to a child process.

use std::path::PathBuf;
use std::time::Duration;

use tercet::Delivery;

/// A value that can be written as words and read back. Use a tuple for several.
pub trait Argument: Sized {
    fn write(&self, words: &mut Vec<String>);
    fn read(words: &mut dyn Iterator<Item = String>) -> Self;
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn write(&self, words: &mut Vec<String>) {
                words.push(self.to_string());
            }

            fn read(words: &mut dyn Iterator<Item = String>) -> Self {
                words.next().unwrap().parse().unwrap()
            }
        }
    )*};
}

as_text!(bool, u32, u64, usize, String);

/// Writes a type as another one.
macro_rules! by_way_of {
    ($type:ty, $to:expr, $from:expr) => {
        impl Argument for $type {
            fn write(&self, words: &mut Vec<String>) {
                $to(self).write(words);
            }

            fn read(words: &mut dyn Iterator<Item = String>) -> Self {
                $from(Argument::read(words))
            }
        }
    };
}

const DELIVERIES: [Delivery; 3] = [Delivery::Lossless, Delivery::Lossy, Delivery::Latest];

by_way_of!(Duration, |time: &Self| time.as_nanos() as u64, Duration::from_nanos);
by_way_of!(PathBuf, |path: &Self| path.to_str().unwrap().to_owned(), |text: String| text.into());
by_way_of!(Delivery, |this: &Self| DELIVERIES.iter().position(|d| d == this).unwrap(), |i: usize| DELIVERIES[i]);

macro_rules! tuples {
    () => {
        impl Argument for () {
            fn write(&self, _: &mut Vec<String>) {}
            fn read(_: &mut dyn Iterator<Item = String>) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Argument, $($rest: Argument),*> Argument for ($first, $($rest),*) {
            fn write(&self, words: &mut Vec<String>) {
                let ($first, $($rest),*) = self;
                $first.write(words);
                $($rest.write(words);)*
            }

            fn read(words: &mut dyn Iterator<Item = String>) -> Self {
                ($first::read(words), $($rest::read(words)),*)
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E);
