//! Each thread's own QuickJS, with its limits, and the scripts that the thread has run.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Instant;

use bumpalo::Bump;
use rquickjs::context::EvalOptions;
use rquickjs::function::{Args, Rest};
use rquickjs::{Context, Ctx, Function, Object, Persistent, Runtime, Value};

use super::library::Library;
use super::values::Crossing;
use crate::limits;
use crate::pipeline::expr::arguments::Arguments;
use crate::pipeline::expr::failure;
use crate::pipeline::expr::value::Val;

/// A worker's whole stack is 2 MB.
const STACK_BYTES: usize = 768 << 10;
const FILE_NAME: &str = "script";

#[derive(Debug)]
pub struct Source {
    /// As the config has it. It starts on the first line of `function`.
    pub written: String,
    pub function: String,
    pub library: Library,
}

struct Engine {
    /// By the address of the source, which its `Weak` keeps from being used again. They go before the context.
    functions: HashMap<usize, (Weak<Source>, Persistent<Function<'static>>)>,
    context: Context,
}

thread_local! {
    static ENGINE: RefCell<Option<Engine>> = const { RefCell::new(None) };
    /// When the call in hand began, or QuickJS last asked whether it may go on.
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
}

fn new_context() -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(limits::SCRIPT_BYTES);
    runtime.set_max_stack_size(STACK_BYTES);
    LAST_POLL.set(None);
    runtime.set_interrupt_handler(Some(Box::new(|| {
        LAST_POLL.replace(Some(Instant::now())).is_some_and(|last| !failure::charge(last.elapsed()))
    })));
    Context::full(&runtime)
}

/// The names that JavaScript itself has.
pub struct BuiltIn {
    pub globals: HashSet<String>,
    pub methods: HashSet<String>,
    /// With their objects, such as `Math.abs`.
    functions: HashSet<String>,
}

pub fn built_in() -> &'static BuiltIn {
    const LISTS: &str = "
        const names = Object.getOwnPropertyNames;
        const globals = names(globalThis).filter((name) => name !== 'performance');
        const members = (name) => names(Object(globalThis[name]));
        [
            globals,
            globals.flatMap((name) => [...members(name), ...names(Object(globalThis[name]?.prototype))]),
            globals.flatMap((name) => [name, ...members(name).map((member) => `${name}.${member}`)]),
        ]";
    static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
        let lists = new_context()
            .and_then(|context| context.with(|context| context.eval::<Vec<Vec<String>>, _>(LISTS)));
        let lists: [_; 3] =
            lists.ok().and_then(|lists| lists.try_into().ok()).expect("QuickJS lists its names");
        let [globals, methods, functions] = lists.map(HashSet::from_iter);
        BuiltIn { globals, methods, functions }
    });
    &BUILT_IN
}

pub fn has_function(path: &str) -> bool {
    built_in().functions.contains(path)
}

/// Fails on a mistake in the syntax, or on a part of `C` that does not exist.
pub fn check(source: &Arc<Source>) -> Result<(), String> {
    // This thread may have run an event before.
    failure::start_event();
    new_context().map_err(|error| error.to_string())?.with(|context| {
        let (_, library) =
            compile(&context, source).map_err(|_| Thrown::caught(&context).describe(|_| true))?;
        let find = |path: &str| {
            path.split('.').skip(1).try_fold(library.clone().into_value(), |parent, name| {
                match parent.as_object() {
                    Some(object) => object.get::<_, Value>(name).ok().filter(|value| !value.is_undefined()),
                    None => Some(parent),
                }
            })
        };
        source.library.others.iter().find(|path| find(path).is_none()).map_or(Ok(()), |path| {
            Err(format!("there is no function `{path}` (docs/expressions.md lists those of `C`)"))
        })
    })
}

/// The error may reach a log.
pub fn call<'a>(source: &Arc<Source>, arguments: Arguments<'a>, like: Val<'a>) -> Result<Val<'a>, String> {
    // A panic leaves the thread with none, and so does a call that has met a limit.
    let Engine { mut functions, context } = match ENGINE.take() {
        Some(engine) => engine,
        None => {
            Engine { functions: HashMap::new(), context: new_context().map_err(|error| error.to_string())? }
        }
    };
    LAST_POLL.set(Some(Instant::now()));
    let result = context.with(|context| {
        let mut run = || {
            let address = Arc::as_ptr(source).addr();
            if !functions.contains_key(&address) {
                functions.retain(|_, (source, _)| source.strong_count() > 0);
                let function = Persistent::save(&context, compile(&context, source)?.0);
                functions.insert(address, (Arc::downgrade(source), function));
            }
            let (mut crossing, mut given) = (
                Crossing::new(&context, arguments.arena),
                Args::new(context.clone(), arguments.values.len()),
            );
            arguments.values.iter().try_for_each(|value| given.push_arg(crossing.send(*value)?))?;
            crossing.receive(functions[&address].1.clone().restore(&context)?.call_arg(given)?, like)
        };
        run().map_err(|_| Thrown::caught(&context))
    });
    // Nothing runs the jobs of a promise, so they would pile up.
    let is_spoilt = result.as_ref().is_err_and(Thrown::is_for_a_limit) || context.runtime().is_job_pending();
    let engine = Engine { functions, context };
    ENGINE.set((!is_spoilt).then_some(engine));
    result.map_err(|thrown| thrown.without_data(&source.written))
}

/// The script's function, and its `C`.
fn compile<'js>(context: &Ctx<'js>, source: &Arc<Source>) -> rquickjs::Result<(Function<'js>, Object<'js>)> {
    let weak = Arc::downgrade(source);
    let ask = move |context: Ctx<'js>, path: String, Rest(values): Rest<Value<'js>>| {
        let (source, arena) = (weak.upgrade().expect("the script is running"), Bump::new());
        let mut crossing = Crossing::new(&context, &arena);
        let values = values.into_iter().map(|value| crossing.receive(value, Val::Undefined));
        let values = values.collect::<rquickjs::Result<Vec<_>>>()?;
        crossing.send(
            source
                .library
                .answer(&path, Arguments { values: &values, arena: &arena })
                .unwrap_or(Val::Undefined),
        )
    };
    let (Library { vars, compiled, .. }, arena) = (&source.library, Bump::new());
    let vars =
        Crossing::new(context, &arena).send(vars.as_ref().map_or(Val::Object(&[]), |vars| vars.value()))?;
    let make_library: Function = context.eval(include_str!("library.js"))?;
    let library: Object =
        make_library.call((Function::new(context.clone(), ask)?, compiled.clone(), vars))?;
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(FILE_NAME.into()));
    let make_function: Function =
        context.eval_with_options(format!("(C) => {}", source.function), options)?;
    Ok((make_function.call((library.clone(),))?, library))
}

#[derive(Default)]
struct Thrown {
    /// Empty if it is no `Error`.
    name: String,
    message: String,
    line: Option<u32>,
}

impl Thrown {
    fn caught(context: &Ctx) -> Self {
        let value = context.catch();
        // With no memory left, QuickJS cannot make an error.
        if value.is_null() {
            return Self { name: "InternalError".into(), message: "out of memory".into(), line: None };
        }
        let text = |key: &str| value.as_object()?.get::<_, String>(key).ok();
        let line = text("stack").and_then(|stack| {
            stack.split_once(&format!("{FILE_NAME}:"))?.1.split([':', ')', '\n']).next()?.parse().ok()
        });
        let message = text("message").or_else(|| value.as_string()?.to_string().ok());
        Self { name: text("name").unwrap_or_default(), message: message.unwrap_or_default(), line }
    }

    fn is_for_a_limit(&self) -> bool {
        self.name == "InternalError"
    }

    /// A message may quote an event. So it keeps only the words that the script has, and QuickJS's own.
    fn without_data(&self, script: &str) -> String {
        const OWN_WORDS: &str = "TypeError RangeError ReferenceError SyntaxError URIError InternalError Error JSON \
            Maximum call stack size exceeded cannot read set property of undefined null is not a an function defined \
            object iterable convert to unexpected token Unexpected end in input invalid string too long out memory \
            array length nested deep or large the result";
        match &self.message[..] {
            "interrupted" => format!("a script took more than {} ms", limits::SCRIPT_TIME.as_millis()),
            "out of memory" => format!("a script took more than {} MB", limits::SCRIPT_BYTES >> 20),
            _ => self.describe(|word| {
                OWN_WORDS.split_whitespace().any(|own| own == word)
                    || script.contains(word) && word.contains(char::is_alphabetic)
            }),
        }
    }

    fn describe(&self, is_shown: impl Fn(&str) -> bool) -> String {
        let text = format!("{}: {}", if self.name.is_empty() { "Error" } else { &self.name }, self.message);
        let words = text.split_whitespace().map(|word| {
            let bare = word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '_');
            if is_shown(bare) { word } else { "…" }
        });
        let mut words: Vec<_> = words.take(30).collect();
        words.dedup();
        words.join(" ") + &self.line.map(|line| format!(", in line {line}")).unwrap_or_default()
    }
}
