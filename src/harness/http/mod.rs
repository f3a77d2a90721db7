//! A lean HTTP/1.1 client, and the driver that puts a service under a load with it.

pub mod client;
pub mod driver;
pub mod request;
pub mod response;
mod socket;
pub mod template;
mod tls;
