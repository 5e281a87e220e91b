//! `--order` and `--order-desc`, which count in the order that they are given.

use clap::{Arg, ArgAction, ArgMatches, Command, Error};
use smolsoup::Path;

use crate::condition::path_in_group;

/// Each path, and whether it descends.
pub struct Order(pub Vec<(Path, bool)>);

const OPTIONS: [(&str, bool, &str); 2] = [
    (
        "order",
        false,
        "Order by the value here, and not by id; entries that lack it come last. Another breaks ties. Groups have `key`, `count`, and totals such as `sum(size)`",
    ),
    ("order-desc", true, "The same, with the greatest value first"),
];

impl clap::Args for Order {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.map(|(name, _, help)| {
            let option = Arg::new(name).long(name).value_name("PATH").help(help);
            option.action(ArgAction::Append).value_parser(path_in_group)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Order {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut all = Vec::new();
        for (name, is_descending, _) in OPTIONS {
            let paths = matches
                .get_many::<Path>(name)
                .into_iter()
                .flatten()
                .map(|path| (path.clone(), is_descending));
            all.extend(matches.indices_of(name).into_iter().flatten().zip(paths));
        }
        all.sort_by_key(|(place, _)| *place);
        Ok(Self(all.into_iter().map(|(_, key)| key).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|order| *self = order)
    }
}
