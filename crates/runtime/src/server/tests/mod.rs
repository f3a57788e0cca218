mod harness;
mod lifecycle;
mod limits;
