//! The node, its pods and the budgets, kept current by watches.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cluster::retry::Trouble;
use cluster::watcher::{self, Config, Event, watcher};
use cluster::{ApiError, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::budget::Budget;
use crate::objects::{Metadata, Node, Pod};
use crate::options::Options;
use crate::owners::Owners;
use crate::view::View;

/// A pod is some 10 kB.
pub const PAGE_SIZE: usize = 125;

pub struct Watches {
    pods: RefCell<Store<Pod>>,
    budgets: RefCell<Store<Budget>>,
    node: RefCell<Store<Node>>,
    budget_resource: Resource,
    pub changed: Notify,
}

/// By namespace and name.
#[derive(Default)]
struct Store<T> {
    /// `None` before the first whole list.
    items: Option<BTreeMap<String, Rc<T>>>,
    listing: BTreeMap<String, Rc<T>>,
    trouble: Trouble,
}

pub fn pods_of_node(options: &Options) -> Config {
    Config {
        field_selector: Some(format!("spec.nodeName={}", options.name)),
        label_selector: options.pod_selector.clone(),
        page_size: PAGE_SIZE,
        ..Config::default()
    }
}

impl Watches {
    pub fn new() -> Self {
        Self {
            pods: RefCell::default(),
            budgets: RefCell::default(),
            node: RefCell::default(),
            budget_resource: Resource::new("policy", &["v1", "v1beta1"], "poddisruptionbudgets"),
            changed: Notify::new(),
        }
    }

    /// Never returns.
    pub async fn run(&self, client: &Client, options: &Options) {
        let (pods, nodes) = (Resource::pods(), Resource::nodes());
        let node =
            Config { field_selector: Some(format!("metadata.name={}", options.name)), ..Config::default() };
        let budgets = async {
            if options.disable_eviction {
                self.budgets.borrow_mut().items = Some(BTreeMap::new());
            } else {
                self.keep(&self.budgets, client, &self.budget_resource, Config::default(), |it| &it.metadata)
                    .await;
            }
        };
        tokio::join!(
            self.keep(&self.pods, client, &pods, pods_of_node(options), |it| &it.metadata),
            self.keep(&self.node, client, &nodes, node, |it| &it.metadata),
            budgets
        );
    }

    async fn keep<T: DeserializeOwned>(
        &self,
        store: &RefCell<Store<T>>,
        client: &Client,
        resource: &Resource,
        config: Config,
        metadata: fn(&T) -> &Metadata,
    ) {
        watcher(client, resource, config, |event| {
            let store = &mut *store.borrow_mut();
            match event.map(Event::parse) {
                Ok(Some(event)) => store.apply(event, |object| metadata(object).to_string()),
                Ok(None) => {}
                Err(watcher::Error::ListFailed(error) | watcher::Error::WatchFailed(error)) => {
                    store.trouble.note(error)
                }
            }
            self.changed.notify_one();
        })
        .await;
    }

    pub fn is_listed(&self) -> bool {
        self.pods.borrow().items.is_some() && self.budgets.borrow().items.is_some()
    }

    pub fn pods(&self) -> Vec<Rc<Pod>> {
        self.pods.borrow().all()
    }

    pub fn node(&self) -> Option<Rc<Node>> {
        self.node.borrow().all().pop()
    }

    pub fn view<'a>(&self, options: &'a Options, owners: &'a Owners, pods: Vec<Rc<Pod>>) -> View<'a> {
        let is_v1 = self.budget_resource.version() == "v1";
        View { options, owners, pods, budgets: self.budgets.borrow().all(), is_v1 }
    }

    /// The first error that `pick` finds in a watch's trouble.
    pub fn error(&self, pick: fn(&Trouble) -> Option<&ApiError>) -> Option<ApiError> {
        let (pods, budgets, node) = (self.pods.borrow(), self.budgets.borrow(), self.node.borrow());
        [&pods.trouble, &budgets.trouble, &node.trouble].into_iter().find_map(pick).cloned()
    }
}

impl<T> Store<T> {
    fn apply(&mut self, event: Event<T>, key: impl Fn(&T) -> String) {
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(object) => drop(self.listing.insert(key(&object), object.into())),
            Event::InitDone => self.items = Some(std::mem::take(&mut self.listing)),
            Event::Apply(object) => {
                drop(self.items.get_or_insert_default().insert(key(&object), object.into()))
            }
            Event::Delete(object) => drop(self.items.get_or_insert_default().remove(&key(&object))),
            Event::Connected => self.trouble = Trouble::default(),
        }
    }

    fn all(&self) -> Vec<Rc<T>> {
        self.items.iter().flat_map(BTreeMap::values).cloned().collect()
    }
}
