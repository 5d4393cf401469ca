//! Field readers under which a wrong type costs one field or one list element, not the message.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// A value of the wrong type is the default; a number may come as a string.
pub fn field<T: DeserializeOwned + Default>(value: Value) -> T {
    let quoted = || serde_json::from_str(value.as_str()?).ok();
    T::deserialize(&value).ok().or_else(quoted).unwrap_or_default()
}

pub fn list<T: DeserializeOwned>(value: Value) -> Vec<T> {
    let Value::Array(items) = value else {
        return Vec::new();
    };
    items.into_iter().filter_map(|item| T::deserialize(item).ok()).collect()
}

/// Declares structs whose every field is optional on the wire. `as list` marks a list.
macro_rules! lenient {
    (@reader) => { $crate::dap::lenient::field };
    (@reader list) => { $crate::dap::lenient::list };
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty $(as $kind:ident)?),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name { $(pub $field: $type),* }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                #[derive(Default, serde::Deserialize)]
                #[serde(default, rename_all = "camelCase")]
                struct Wire { $($field: serde_json::Value),* }
                let wire = Wire::deserialize(from)?;
                Ok(Self { $($field: lenient!(@reader $($kind)?)(wire.$field)),* })
            }
        }
    )*};
}
pub(crate) use lenient;
