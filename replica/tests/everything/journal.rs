//! What a run has done, which is printed if it fails.

use crate::site::Settings;

/// The details of earlier steps would bury those that matter.
const STEPS_WITH_DETAILS: usize = 3;

pub struct Journal {
    settings: Settings,
    steps: Vec<(&'static str, Vec<String>)>,
}

impl Journal {
    pub fn new(settings: Settings) -> Self {
        Self { settings, steps: vec![("create the store", Vec::new())] }
    }

    pub fn begin(&mut self, step: &'static str) {
        if let Some(old) = self.steps.len().checked_sub(STEPS_WITH_DETAILS) {
            self.steps[old].1.clear();
        }
        self.steps.push((step, Vec::new()));
    }

    pub fn note(&mut self, detail: String) {
        self.steps.last_mut().unwrap().1.push(detail);
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for (number, (step, details)) in self.steps.iter().enumerate() {
            eprintln!("{number:>5} {step}");
            for detail in details {
                eprintln!("        {detail}");
            }
        }
        eprintln!("The last step failed, with {:?}. To repeat the run:", self.settings);
        eprintln!(
            "SMOLSOUP_SEED={} SMOLSOUP_SEEDS=1 SMOLSOUP_STEPS={} \
             cargo test --test everything -- --ignored slow_",
            self.settings.seed,
            self.steps.len()
        );
    }
}
