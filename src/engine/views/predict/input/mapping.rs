//! Which column holds what: as the user says, or else as its name suggests.

use super::sheet::{Column, Sheet, key_and_scale, scale_of};
use crate::analysis::statistics::median;
use crate::engine::views::predict::options::{GROUP_BY, GUESSED_UNIT, LATENCY_UNIT, NONE};
use crate::protocol::Params;

/// Groups rows by the file that they came from.
const FILE: &str = "file";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Latency,
    Clock,
    PrefillRequests,
    PrefillTokens,
    PrefillLength,
    DecodeRequests,
    DecodeContext,
    DecodeLength,
    Power,
    Energy,
}

use Role::*;

impl Role {
    pub const ALL: [Self; 10] = [
        Latency,
        Clock,
        PrefillRequests,
        PrefillTokens,
        PrefillLength,
        DecodeRequests,
        DecodeContext,
        DecodeLength,
        Power,
        Energy,
    ];

    /// The option that names its column, and its label in the page.
    pub const fn option(self) -> (&'static str, &'static str) {
        match self {
            Latency => ("latency-column", "Latency"),
            Clock => ("clock-column", "GPU clock"),
            PrefillRequests => ("prefill-requests-column", "Prefill requests"),
            PrefillTokens => ("prefill-tokens-column", "Prefill tokens, summed"),
            PrefillLength => ("prefill-length-column", "Tokens of each prefill"),
            DecodeRequests => ("decode-requests-column", "Decode requests"),
            DecodeContext => ("decode-context-column", "Decode context, summed"),
            DecodeLength => ("decode-length-column", "Context of each decode"),
            Power => ("power-column", "Mean power"),
            Energy => ("energy-column", "Energy"),
        }
    }

    fn usual_keys(self) -> &'static str {
        match self {
            Latency => {
                "latency latencies batchlatency steplatency steptime iterationtime prompttime prefilltime \
                 ttft tokentime decodetime tpot itl duration elapsed"
            }
            Clock => "frequency freq gpufreq gpufrequency clock gpuclock smclock",
            PrefillRequests => "prefillbatchsize batchsizepromptiter prefillrequests prefillbs numprefills",
            PrefillTokens => "sumprefilllen numprompttokensiter prefilltokens numprefilltokens",
            PrefillLength => "prefilllen prefilllength prefillinputlen",
            DecodeRequests => "decodebatchsize batchsizegenerationiter decoderequests decodebs numdecodes",
            DecodeContext => "sumdecodelen decodecontext kvtokens",
            DecodeLength => "decodelen decodelength decodeinputlen",
            Power => "power watts",
            Energy => "energy joules",
        }
    }
}

// Names that do not say which phase they describe.
const REQUEST_KEYS: &str = "batchsize batch bs requests numrequests numseqs";
const LENGTH_KEYS: &str = "promptsize promptlen promptlength inputlen inputlength inputtokens seqlen \
                           sequencelength contextlen contextlength kvlen";
const GROUP_KEYS: &str = "model modelname hardware gpu gpuname gputype device engine backend dtype precision \
                          quantization quantisation tensorparallel tensorparallelsize tp pipelineparallel pp";

fn first_keyed<'a>(sheet: &'a Sheet, keys: &str) -> Option<&'a Column> {
    keys.split(' ').find_map(|key| sheet.keyed(key))
}

/// The benchmark's `perf_metric.csv`, which gives moments and not latencies.
pub fn is_engine_log(sheet: &Sheet) -> bool {
    sheet.keyed("pprank0start").is_some()
        || sheet.keyed("now").and(sheet.keyed("batchsizepromptiter")).is_some()
}

pub struct Mapping<'a> {
    columns: [Option<&'a Column>; Role::ALL.len()],
    /// `None` stands for the file's name.
    pub groups: Vec<Option<&'a Column>>,
    /// The names that the user gave and the sheet does not have.
    pub missing: Vec<String>,
}

impl<'a> Mapping<'a> {
    pub fn new(sheet: &'a Sheet, params: &Params) -> Self {
        let mut mapping = Self { columns: Default::default(), groups: Vec::new(), missing: Vec::new() };
        let given = |role: Role| params.get(role.option().0);
        for role in Role::ALL {
            let name = given(role).filter(|&name| name != NONE);
            mapping.columns[role as usize] = name.and_then(|name| mapping.find(sheet, name));
        }
        let guess = |mapping: &mut Self, role: Role, column: Option<&'a Column>| {
            let is_free =
                |column: &&Column| !mapping.columns.iter().flatten().any(|used| used.name == column.name);
            if given(role).is_none() && mapping.column(role).is_none() {
                mapping.columns[role as usize] = column.filter(is_free);
            }
        };
        Role::ALL
            .into_iter()
            .for_each(|role| guess(&mut mapping, role, first_keyed(sheet, role.usual_keys())));
        if !is_engine_log(sheet) {
            let like = |is_like: fn(&str) -> bool| sheet.columns.iter().find(|column| is_like(&column.key));
            let timed = like(|key| key.contains("latency")).or(like(|key| key.ends_with("time")));
            guess(&mut mapping, Latency, timed.filter(|column| column.numbers().next().is_some()));
        }
        let [requests, length] = match mapping.times_decoding() {
            true => [DecodeRequests, DecodeLength],
            false => [PrefillRequests, PrefillLength],
        };
        if mapping.column(PrefillRequests).or(mapping.column(DecodeRequests)).is_none() {
            guess(&mut mapping, requests, first_keyed(sheet, REQUEST_KEYS));
        }
        guess(&mut mapping, length, first_keyed(sheet, LENGTH_KEYS));
        mapping.groups = mapping.grouping(sheet, params);
        mapping
    }

    fn find(&mut self, sheet: &'a Sheet, name: &str) -> Option<&'a Column> {
        self.missing.extend(sheet.named(name).is_none().then(|| name.to_owned()));
        sheet.named(name)
    }

    fn times_decoding(&self) -> bool {
        let has = |word: &str| self.column(Latency).is_some_and(|column| column.key.contains(word));
        let has_decodes_alone =
            self.column(DecodeRequests).is_some() && self.column(PrefillRequests).is_none();
        has_decodes_alone
            || (["token", "decode", "tpot", "itl", "generation"].into_iter().any(has) && !has("first"))
    }

    fn grouping(&mut self, sheet: &'a Sheet, params: &Params) -> Vec<Option<&'a Column>> {
        if params.get(GROUP_BY).is_none() {
            return GROUP_KEYS.split(' ').filter_map(|key| sheet.keyed(key)).map(Some).collect();
        }
        let column = |name: &str| match sheet.named(name) {
            None if name == FILE => Some(None),
            _ => self.find(sheet, name).map(Some),
        };
        group_names(params).filter_map(column).collect()
    }

    pub fn column(&self, role: Role) -> Option<&'a Column> {
        self.columns[role as usize]
    }

    /// What turns the latency column into seconds, and the unit's name if it had to be guessed.
    pub fn latency_scale(&self, params: &Params) -> (f64, Option<&'static str>) {
        let column = self.column(Latency);
        let is_benchmarks = self.column(DecodeContext).is_some_and(|column| column.key == "sumdecodelen");
        let stated = params.get(LATENCY_UNIT).and_then(scale_of).or(column.and_then(|column| column.scale));
        let stated = stated.or(params.get(GUESSED_UNIT).and_then(scale_of));
        // Few batches take over 3 s, or under 3 ms.
        let unit = match column.and_then(|column| median(column.numbers().filter(|&time| time > 0.0))) {
            Some(3e7..) => "ns",
            Some(3e4..) => "us",
            Some(30.0..) => "ms",
            Some(3.0..) if !is_benchmarks => "ms",
            _ => "s",
        };
        let is_sure = column.is_none() || (is_benchmarks && unit == "s");
        stated.map_or((scale_of(unit).unwrap_or(1.0), (!is_sure).then_some(unit)), |scale| (scale, None))
    }

    /// What turns the clock column into MHz. Where no unit is named, only one can be meant.
    pub fn clock_scale(&self) -> f64 {
        let by_size = |column: &Column| match median(column.numbers()) {
            Some(1e7..) => 1e-6,
            Some(1e4..) => 1e-3,
            Some(10.0..) | None => 1.0,
            _ => 1e3,
        };
        self.column(Clock).map_or(1.0, |column| column.scale.unwrap_or_else(|| by_size(column)))
    }

    pub fn group_names(&self) -> Vec<&str> {
        self.groups.iter().map(|column| column.map_or(FILE, |column| &column.name)).collect()
    }
}

fn group_names(params: &Params) -> impl Iterator<Item = &str> {
    let names = params.all(GROUP_BY).flat_map(|names| names.split(',')).map(str::trim);
    names.filter(|&name| name != NONE && !name.is_empty())
}

pub fn groups_by_file(params: &Params) -> bool {
    group_names(params).any(|name| key_and_scale(name).0 == FILE)
}
