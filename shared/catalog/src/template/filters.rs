//! Filters that speak the recipient's language and keep their time.

use intl_pluralrules::{PluralCategory, PluralRuleType, PluralRules};
use jiff::tz::TimeZone;
use minijinja::{
    Environment, Error, ErrorKind, State, Value,
    value::{Kwargs, Rest, ValueOrKwargs},
};
use num_format::{Locale, ToFormattedString};

use super::{engine::string, value::with_style};

/// How dates and numbers are written for one recipient.
#[derive(Clone, Default)]
pub struct Style {
    /// In lower case, with hyphens.
    pub locale: String,
    pub zone: Option<TimeZone>,
}

impl Style {
    pub fn new(locale: Option<&str>, zone: Option<TimeZone>) -> Self {
        Style { locale: locale.unwrap_or_default().trim().to_lowercase().replace('_', "-"), zone }
    }

    fn language(&self) -> &str {
        self.locale.split('-').next().unwrap_or_default()
    }
}

pub(super) fn add_to(engine: &mut Environment) {
    engine.add_filter("date", |state: &mut State, value: &Value, format: Option<&str>| {
        date(state, value, format.unwrap_or("%F"))
    });
    engine.add_filter("datetime", |state: &mut State, value: &Value, format: Option<&str>| {
        date(state, value, format.unwrap_or("%F %H:%M %Z"))
    });
    engine.add_filter("number", number);
    engine.add_filter("plural", plural);
    engine.add_filter("truncate", truncate);
}

fn invalid(problem: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem.to_string())
}

/// A date on its own has no zone, so it is not moved into the recipient's.
fn date(state: &mut State, value: &Value, format: &str) -> Result<String, Error> {
    let text = string(state, value)?;
    let zone = with_style(|style| style.zone.clone()).unwrap_or(TimeZone::UTC);
    let zoned = match (text.parse::<jiff::Timestamp>(), text.parse::<jiff::civil::Date>()) {
        (Ok(instant), _) => instant.to_zoned_datetime(zone),
        (_, Ok(day)) if text.len() <= 10 => day.to_zoned_datetime(zone).map_err(invalid)?,
        _ => return Err(invalid("this is neither a date nor a time with an offset")),
    };
    jiff::fmt::strtime::format(format, &zoned).map_err(invalid)
}

/// Works on the digits, so nothing is lost to a float. Rounds half away from zero.
fn number(state: &mut State, value: &Value, decimals: Option<u8>) -> Result<String, Error> {
    let text = string(state, value)?;
    let not_a_number = || invalid("this is not a plain number of up to 38 digits");
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let places = decimals.map_or(fraction.len(), usize::from);
    let digits = format!("{whole}{:0<places$}", fraction.get(..places).unwrap_or(fraction));
    let rounds_up = fraction.as_bytes().get(places).is_some_and(|next| *next >= b'5');
    let scaled = digits
        .parse::<u128>()
        .ok()
        .and_then(|scaled| scaled.checked_add(rounds_up.into()))
        .ok_or_else(not_a_number)?;
    let unit = 10_u128.checked_pow(places as u32).ok_or_else(not_a_number)?;

    let locale = with_style(|style| {
        let regional = style
            .locale
            .split_once('-')
            .map(|(language, region)| format!("{language}-{}", region.to_uppercase()));
        regional
            .and_then(|name| Locale::from_name(name).ok())
            .or(Locale::from_name(style.language()).ok())
            .unwrap_or(Locale::en)
    });
    let whole = (scaled / unit).to_formatted_string(&locale);
    let fraction = if places == 0 {
        String::new()
    } else {
        format!("{}{:0places$}", locale.decimal(), scaled % unit)
    };
    Ok(format!("{}{whole}{fraction}", if scaled == 0 { "" } else { sign }))
}

/// `plural("item", "items")`, or by CLDR category: `plural(one="plik", few="pliki", other="plików")`.
fn plural(state: &mut State, count: &Value, forms: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let forms = forms.into_values();
    let count = string(state, count)?;
    let rules_of = |language: &str| {
        let language: unic_langid::LanguageIdentifier = language.parse().ok()?;
        PluralRules::create(language, PluralRuleType::CARDINAL).ok()
    };
    let rules = with_style(|style| rules_of(style.language()))
        .or_else(|| rules_of("en"))
        .expect("English has rules");
    let category =
        match rules.select(count.as_str()).map_err(|_| invalid("this is not a number"))? {
            PluralCategory::ZERO => "zero",
            PluralCategory::ONE => "one",
            PluralCategory::TWO => "two",
            PluralCategory::FEW => "few",
            PluralCategory::MANY => "many",
            PluralCategory::OTHER => "other",
        };
    match &forms[..] {
        // With two forms the text is usually English, whatever the recipient speaks.
        [one, other] => Ok(if count == "1" { one } else { other }.clone()),
        [named] if named.is_kwargs() => {
            let named = Kwargs::try_from(named.clone())?;
            named.get(if named.has(category) { category } else { "other" })
        }
        _ => Err(invalid("`plural` takes two words, or words named one, few, other and so on")),
    }
}

fn truncate(state: &mut State, value: &Value, length: usize) -> Result<String, Error> {
    let text = string(state, value)?;
    if text.chars().count() <= length {
        return Ok(text);
    }
    // Three full stops, since an ellipsis would make an SMS cost twice as much.
    Ok(text.chars().take(length.saturating_sub(3)).chain("...".chars()).collect())
}
