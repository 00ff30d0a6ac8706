//! Without its default feature this builds candle, which is not what is timed.
