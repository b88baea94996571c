//! Guesses which known word a misspelt one was meant to be, for the "did you mean" of messages.

/// Returns the known word that `given` was probably meant to be. About a third of the letters may
/// be wrong, so this suits a word that is certainly not valid.
pub(crate) fn suggestion<'a>(
    given: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let given = given.to_lowercase();
    let distance_to = |word: &str| strsim::damerau_levenshtein(&given, &word.to_lowercase());
    let (distance, nearest) = known
        .into_iter()
        .map(|word| (distance_to(word), word))
        .min_by_key(|(distance, _)| *distance)?;
    let max_distance = (given.len() / 3).max(1);
    (distance <= max_distance).then_some(nearest)
}

/// Returns the known word that is one keystroke from `given`, or differs only in letter case. This
/// is strict and quick enough to try on words that may be valid.
pub(crate) fn typo_of<'a>(
    given: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let first_letter = |word: &str| word.as_bytes().first().map(u8::to_ascii_lowercase);
    let last_letter = |word: &str| word.as_bytes().last().map(u8::to_ascii_lowercase);
    // This cheap test rules out most words before the edit distance is computed.
    let could_be_meant = |word: &&str| {
        let shares_an_end =
            first_letter(word) == first_letter(given) || last_letter(word) == last_letter(given);
        word.len().abs_diff(given.len()) <= 1 && shares_an_end
    };
    let is_one_keystroke_away = |word: &&str| {
        *word != given && strsim::osa_distance(&given.to_lowercase(), &word.to_lowercase()) <= 1
    };
    known
        .into_iter()
        .filter(could_be_meant)
        .find(is_one_keystroke_away)
}

/// Returns the hint for a word that is not among `known`: the likely meaning, or else all choices.
pub(crate) fn choices<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match suggestion(given, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => format!("use one of: {}", known.join(", ")),
    }
}
