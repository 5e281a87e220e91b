//! Three versions of one program's struct. A real program has only its latest, and its steps.

pub mod v1 {
    use serde::{Deserialize, Serialize};
    use smolsoup::Object;

    #[derive(Debug, Serialize, Deserialize, Object)]
    pub struct Task {
        #[soup(unique)]
        pub name: String,
        pub state: State,
    }

    #[derive(Debug, Serialize, Deserialize, Object)]
    pub enum State {
        Open,
        Done,
        Dropped,
    }
}

/// A rename and a new default. Neither takes a step.
pub mod v2 {
    use serde::{Deserialize, Serialize};
    use smolsoup::Object;

    #[derive(Debug, Serialize, Deserialize, Object)]
    pub struct Task {
        #[soup(unique)]
        #[serde(alias = "name")]
        pub title: String,
        #[soup(index)]
        #[serde(default = "middling")]
        pub priority: u8,
        pub state: super::v1::State,
    }

    pub fn middling() -> u8 {
        3
    }
}

/// Two variants have become one, which only a step can say.
pub mod v3 {
    use serde::{Deserialize, Serialize};
    use smolsoup::{Object, Steps, value};

    #[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
    pub struct Task {
        #[soup(unique)]
        #[serde(alias = "name")]
        pub title: String,
        #[soup(index)]
        #[serde(default = "super::v2::middling")]
        pub priority: u8,
        pub state: State,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
    pub enum State {
        Open,
        Closed { was_done: bool },
    }

    pub fn steps() -> Steps<'static> {
        Steps::new().step(1, |task, _| {
            let state = task.get_mut("state").ok_or("it has no state")?;
            if let Some(name @ ("Done" | "Dropped")) = state.as_str() {
                *state = value!({"Closed": {"was_done": (name == "Done")}});
            }
            Ok(())
        })
    }
}
