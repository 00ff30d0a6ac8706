//! Windows, on the files of its real wheels: with the system as a parameter, and under wine.

mod parameter;
mod wine;
