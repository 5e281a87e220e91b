//! Checking that the `AWS_*` variables name a source of credentials.
//!
//! The S3 client takes the first source that has all its variables. If there is none, it asks whatever answers
//! at the address of EC2's metadata service. That has to be asked for, so the order here is the client's own.

use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{self, *};

/// The variables that each source needs.
const SOURCES: [&[AmazonS3ConfigKey]; 5] = [
    &[AccessKeyId, SecretAccessKey],
    &[WebIdentityTokenFile, RoleArn],
    &[ContainerCredentialsRelativeUri],
    &[ContainerCredentialsFullUri, ContainerAuthorizationTokenFile],
    &[MetadataEndpoint],
];

/// What the client takes for true.
const YES: [&str; 5] = ["1", "true", "on", "yes", "y"];

/// The error says what is missing. It has the names of variables, and never a value.
pub(crate) fn require_source(settings: &AmazonS3Builder) -> Result<(), String> {
    let value = |key: &AmazonS3ConfigKey| settings.get_config_value(key);
    let is_set = |key: &AmazonS3ConfigKey| value(key).is_some();
    if value(&SkipSignature).is_some_and(|text| YES.contains(&&*text.to_ascii_lowercase())) {
        return Ok(());
    }
    if let Some(source) = SOURCES.iter().find(|source| source.iter().all(is_set)) {
        return match source.iter().find(|key| value(key).is_some_and(|text| text.is_empty())) {
            Some(empty) => Err(format!("{} is empty. Give it a value, or unset it", name(empty))),
            None => Ok(()),
        };
    }
    for source in SOURCES {
        let set = source.iter().find(|key| is_set(key));
        let missing = source.iter().find(|key| !is_set(key));
        if let (Some(set), Some(missing)) = (set, missing) {
            return Err(format!(
                "{} gives no credentials alone. Set {} too",
                name(set),
                name(missing)
            ));
        }
    }
    Err("there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for an instance's role AWS_METADATA_ENDPOINT".into())
}

fn name(key: &AmazonS3ConfigKey) -> String {
    key.as_ref().to_ascii_uppercase()
}

/// No test here builds a client, so none can send a request.
#[cfg(test)]
mod tests {
    use super::*;

    fn check(variables: &[(&str, &str)]) -> Result<(), String> {
        let mut settings = AmazonS3Builder::new();
        for (name, value) in variables {
            settings = settings.with_config(name.to_ascii_lowercase().parse().unwrap(), *value);
        }
        require_source(&settings)
    }

    #[test]
    fn half_of_a_source_is_refused_with_the_name_of_the_other_half() {
        for [first, second] in [
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
            ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
            ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
        ] {
            for (set, missing) in [(first, second), (second, first)] {
                let error = check(&[(set, "hunter2")]).unwrap_err();
                assert!(error.contains(&format!("Set {missing} too")), "{error}");
                assert!(!error.contains("hunter2"), "{error}");
            }
            assert_eq!(check(&[(first, "a"), (second, "b")]), Ok(()));
        }
    }

    #[test]
    fn no_credentials_are_needed_only_if_signing_is_really_skipped() {
        for no in ["0", "false", "FALSE", "off", "No", "n", "", "maybe"] {
            assert!(check(&[("AWS_SKIP_SIGNATURE", no)]).unwrap_err().contains("no credentials"));
        }
        for yes in ["1", "true", "TRUE", "on", "Yes", "y"] {
            assert_eq!(check(&[("AWS_SKIP_SIGNATURE", yes)]), Ok(()));
        }
    }

    #[test]
    fn an_empty_variable_that_would_hide_a_later_source_is_refused() {
        let variables =
            [("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ""), ("AWS_METADATA_ENDPOINT", "given")];
        assert!(check(&variables).unwrap_err().contains("RELATIVE_URI is empty"));
        assert!(check(&[("AWS_METADATA_ENDPOINT", "")]).unwrap_err().contains("is empty"));
    }

    #[test]
    fn a_combination_of_variables_is_accepted_just_if_it_keeps_off_the_default_metadata_address() {
        let names = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_ROLE_ARN",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            "AWS_METADATA_ENDPOINT",
        ];
        for bits in 0..1 << names.len() {
            let are_set: [bool; 9] = std::array::from_fn(|place| bits >> place & 1 == 1);
            let mut variables = vec![("AWS_SKIP_SIGNATURE", "0")];
            for (name, is_set) in names.into_iter().zip(are_set) {
                if is_set {
                    variables.push((name, "given"));
                }
            }
            let [id, secret, _, identity, role, relative, full, token, metadata] = are_set;
            let has_source =
                id && secret || identity && role || relative || full && token || metadata;
            assert_eq!(check(&variables).is_ok(), has_source, "{variables:?}");
        }
    }
}
