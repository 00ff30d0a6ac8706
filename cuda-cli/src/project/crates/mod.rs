//! What the other crates in a dependency graph need of CUDA.

mod external;
mod needs;
mod own_row;
mod row;
mod scripts;
mod table;

pub use needs::CrateNeeds;
pub use row::{Need, Os};
pub use scripts::{Script, cuda_scripts};
pub use table::Table;
