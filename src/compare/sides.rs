//! A value for each side of a comparison.

use crate::warning::Side;
use serde::{Serialize, Serializer};
use std::ops::{Index, IndexMut};

/// Serializes as the array `[baseline, current]`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sides<T> {
    pub baseline: T,
    pub current: T,
}

/// Returns the side that takes longer, given the signed `change` from the baseline to the current side.
pub(super) fn get_slower_side(change: f64) -> Side {
    if change > 0.0 { Side::Current } else { Side::Baseline }
}

pub(super) fn get_opposite_side(side: Side) -> Side {
    match side {
        Side::Baseline => Side::Current,
        Side::Current => Side::Baseline,
    }
}

impl<T> Sides<T> {
    pub fn from_fn(mut create_value: impl FnMut(Side) -> T) -> Self {
        Self { baseline: create_value(Side::Baseline), current: create_value(Side::Current) }
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides { baseline: &self.baseline, current: &self.current }
    }

    pub fn map<U>(self, mut function: impl FnMut(T) -> U) -> Sides<U> {
        Sides { baseline: function(self.baseline), current: function(self.current) }
    }

    pub fn zip<U>(self, other: Sides<U>) -> Sides<(T, U)> {
        Sides { baseline: (self.baseline, other.baseline), current: (self.current, other.current) }
    }

    /// Iterates over `baseline`, then `current`.
    pub fn iter(&self) -> std::array::IntoIter<&T, 2> {
        self.as_ref().into_array().into_iter()
    }

    /// Iterates over `baseline`, then `current`, each with its [`Side`].
    pub fn iter_with_side(&self) -> std::array::IntoIter<(Side, &T), 2> {
        Sides::from_fn(|side| (side, &self[side])).into_array().into_iter()
    }

    pub fn into_array(self) -> [T; 2] {
        [self.baseline, self.current]
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Baseline => &self.baseline,
            Side::Current => &self.current,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Baseline => &mut self.baseline,
            Side::Current => &mut self.current,
        }
    }
}

impl<T> From<[T; 2]> for Sides<T> {
    fn from([baseline, current]: [T; 2]) -> Self {
        Self { baseline, current }
    }
}

impl<T: Serialize> Serialize for Sides<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().into_array().serialize(serializer)
    }
}
