#![no_main]

use std::ops::Range;

use hlocore::ir::{ElementType, Opcode};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

const NUMBERS: [&str; 9] =
    ["0", "1", "2", "3", "-1", "64", "2147483648", "4294967296", "9223372036854775807"];

fuzz_target!(|data: &[u8]| hlocore_fuzz::exercise(data));

// Changed bytes seldom get past the parser. A word in place of another of its kind often does.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    match swapped(&data[..size], &mut random).filter(|new| new.len() <= max_size && random.u8(..4) > 0) {
        Some(new) => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn swapped(text: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let old = word_near(text, random)?;
    let kind = |word: &Range<usize>| {
        (text[word.start].is_ascii_digit(), text.get(word.end).filter(|next| b"[(=".contains(next)))
    };
    let new = match (kind(&old), random.bool()) {
        ((true, _), true) => random.choice(NUMBERS)?.as_bytes(),
        ((_, Some(b'[')), true) => random.choice(ElementType::ALL)?.name().as_bytes(),
        ((_, Some(b'(')), true) => random.choice(Opcode::ALL)?.name().as_bytes(),
        (wanted, _) => {
            &text[(0..16).filter_map(|_| word_near(text, random)).find(|word| kind(word) == wanted)?]
        }
    };
    Some([&text[..old.start], new, &text[old.end..]].concat())
}

fn word_near(text: &[u8], random: &mut fastrand::Rng) -> Option<Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let from = random.usize(..=text.len());
    let inside = from + text[from..].iter().position(is_in_word)?;
    let before = text[..inside].iter().rev().take_while(|byte| is_in_word(byte)).count();
    Some(inside - before..inside + text[inside..].iter().take_while(|byte| is_in_word(byte)).count())
}
