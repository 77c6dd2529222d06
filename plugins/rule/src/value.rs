//! Makes CEL values whose maps and lists are shared between their copies.
//!
//! The interpreter copies a value whenever it wraps it in an optional or binds it in a loop. Without sharing, a rule
//! that looks each site up in a table of all sites would copy the table once for each.

use std::{collections::HashMap, sync::Arc};

use cel::{
    ExecutionError, Value,
    common::{
        traits::{Adder, Container, Indexer, Iterable, Sizer, Zeroer},
        types::{CelList, CelMap, CelMapKey, CelOptional, DYN_TYPE, Type},
        value::{Builtin, BuiltinRef, CowVal, Val},
    },
    objects::OptionalValue,
};
use serde_json::Value as Json;

/// A whole number is an `int`, as in Kubernetes.
pub fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(it) => it.into(),
        Json::Number(it) => it.as_i64().map_or_else(|| it.as_f64().into(), Value::Int),
        Json::String(it) => it.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => map(fields.into_iter().map(|(name, field)| (name, from_json(field)))),
    }
}

pub fn map(fields: impl Iterator<Item = (String, Value)>) -> Value {
    fields.collect::<HashMap<_, _>>().into()
}

pub fn share(value: &Value) -> Result<Box<dyn Val>, ExecutionError> {
    Ok(match value {
        Value::List(items) => {
            let items = items.iter().map(share).collect::<Result<Vec<_>, _>>()?;
            Box::new(Shared(Arc::new(CelList::from(items))))
        }
        Value::Map(fields) => {
            let fields = fields.map.iter().map(|(key, field)| Ok((CelMapKey::from(key.clone()), share(field)?)));
            Box::new(Shared(Arc::new(CelMap::from(fields.collect::<Result<HashMap<_, _>, ExecutionError>>()?))))
        }
        Value::Opaque(it) if let Some(optional) = it.downcast_ref::<OptionalValue>() => {
            Box::new(CelOptional::from(optional.value().map(share).transpose()?))
        }
        other => other.clone().try_into()?,
    })
}

/// A map or a list. It differs from the one within only in what a copy costs.
#[derive(Clone, Debug)]
struct Shared(Arc<dyn Val>);

impl Val for Shared {
    fn get_type(&self) -> &Type {
        self.0.get_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.0.as_adder()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.0.as_indexer()
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.0.as_zeroer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    // Without these two, a literal map or list would never equal a shared one.
    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.0.as_builtin()
    }

    fn into_builtin<'v>(self: Box<Self>) -> Option<Builtin<'v>>
    where
        Self: 'v,
    {
        self.0.clone_as_boxed().into_builtin()
    }
}

impl Indexer for Shared {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.0.as_indexer().expect("maps and lists can be indexed").get(index)
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}
