//! Messages for the user. The library hands them on, and only the command line prints.

use std::sync::{Arc, Mutex};

use super::sync::lock;

pub type Notify = Arc<dyn Fn(String) + Send + Sync>;

/// Passes each message on only the first time.
pub fn once_each(notify: Notify) -> Notify {
    let told = Mutex::new(std::collections::HashSet::new());
    Arc::new(move |message| {
        if lock(&told).insert(message.clone()) {
            notify(message);
        }
    })
}

/// Keeps messages until it is known whether they should be shown.
#[derive(Default)]
pub struct NoticeBuffer(Arc<Mutex<Vec<String>>>);

impl NoticeBuffer {
    pub fn notify(&self) -> Notify {
        let notices = self.0.clone();
        Arc::new(move |notice| lock(&notices).push(notice))
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }
}
