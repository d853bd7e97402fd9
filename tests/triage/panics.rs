// Panics; the first byte of standard input says how.
use std::io::Read;

#[inline(never)]
fn take_tail(input: &[u8]) -> usize {
    input[input[0] as usize..].len()
}

#[inline(never)]
fn expect_digit(input: &[u8]) -> usize {
    (input[input.len() - 1] as char).to_digit(10).expect("planted") as usize
}

#[inline(never)]
fn give_up(input: &[u8]) -> ! {
    if input[0] == b'a' {
        panic!("one way");
    }
    panic!("another way")
}

#[inline(never)]
fn descend(input: &[u8], depth: usize) -> usize {
    let room = [depth; 64];
    if input.is_empty() {
        return depth;
    }
    descend(input, depth + 1) ^ unsafe { std::ptr::read_volatile(&room[depth % 64]) }
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    let result = match input.first() {
        Some(b't') => take_tail(&input),
        Some(b'e') => expect_digit(&input),
        Some(b'a') | Some(b'b') => give_up(&input),
        Some(b'r') => descend(&input, 0),
        Some(b'm') => vec![1u8; input.len() << 60].as_ptr() as usize,
        _ => 0,
    };
    println!("{}", result);
}
