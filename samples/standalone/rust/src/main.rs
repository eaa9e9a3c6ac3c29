// Classifies a drawing with the model that build.rs has linked.
const DRAWING: &[u8; 64] = b"..###....##.##......##......##.....##.....##......#####...#####.";

#[derive(Clone)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// As in digits.h.
extern "C" {
    fn digits_arena_bytes(threads: usize) -> usize;
    fn digits_run(arena: *mut Line, image: &[f32; 64], probabilities: &mut [f32; 10]) -> i32;
}

fn main() {
    let image = DRAWING.map(|mark| if mark == b'#' { 1.0 } else { 0.0 });
    let mut probabilities = [0.0; 10];
    let mut arena = vec![Line([0; 64]); unsafe { digits_arena_bytes(1) } / 64 + 1];
    let status = unsafe { digits_run(arena.as_mut_ptr(), &image, &mut probabilities) };
    assert_eq!(status, 0);
    let (best, probability) = probabilities.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    println!("This is a {best}, with probability {probability:.3}");
}
