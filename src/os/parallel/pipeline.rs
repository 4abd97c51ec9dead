//! Work on the thread pool whose results are wanted in order, as when a stream is cut into chunks.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

/// More would outrun the one thread that takes the results.
const MAX_DEPTH: usize = 16;

pub struct Pipeline<T> {
    jobs: VecDeque<Arc<Mutex<PipelineJob<T>>>>,
}

struct PipelineJob<T> {
    work: Option<Box<dyn FnOnce() -> T + Send>>,
    result: Option<T>,
}

impl<T> PipelineJob<T> {
    fn run(&mut self) {
        if let Some(work) = self.work.take() {
            self.result = Some(work());
        }
    }
}

impl<T> Default for Pipeline<T> {
    fn default() -> Self {
        Self { jobs: VecDeque::new() }
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// Whether there is work enough to keep every core busy.
    pub fn is_full(&self) -> bool {
        self.jobs.len() >= (2 * rayon::current_num_threads()).min(MAX_DEPTH)
    }

    pub fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let job = Arc::new(Mutex::new(PipelineJob { work: Some(Box::new(work)), result: None }));
        let wanted = Arc::downgrade(&job);
        rayon::spawn_fifo(move || {
            if let Some(job) = wanted.upgrade()
                && let Ok(mut job) = job.try_lock()
            {
                job.run();
            }
        });
        self.jobs.push_back(job);
    }

    /// The oldest result. The caller does a job that has not started, so it may be on the pool too.
    pub fn pop(&mut self) -> Option<T> {
        let job = self.jobs.pop_front()?;
        let mut job = job.lock().unwrap_or_else(PoisonError::into_inner);
        job.run();
        job.result.take()
    }
}
