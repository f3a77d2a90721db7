//! MicroscopeSketch's counter: a byte for each part of the window, and one scale for all of them.

use crate::engine::count::sketch::Decay;

/// With this zoom the shutter is full.
const MAX_ZOOM: u8 = 32;

/// A part's count is its pixel times 2^`zoom`. What is left over of the newest part waits in the shutter.
pub struct Zoomed<'a> {
    pub zoom: &'a mut u8,
    pub shutter: &'a mut u32,
    /// The newest is first.
    pub pixels: &'a mut [u8],
}

pub fn total(zoom: u8, shutter: u32, pixels: &[u8]) -> u64 {
    (pixels.iter().map(|&pixel| u64::from(pixel)).sum::<u64>() << zoom) + u64::from(shutter)
}

/// A part's count stops here.
pub const MAX_COUNT: u64 = (u8::MAX as u64) << MAX_ZOOM;

pub fn is_valid(zoom: u8, shutter: u32) -> bool {
    zoom <= MAX_ZOOM && u64::from(shutter) >> zoom == 0
}

impl Zoomed<'_> {
    pub fn newest(&self) -> u64 {
        total(*self.zoom, *self.shutter, &self.pixels[..1])
    }

    fn set_newest(&mut self, count: u64, random: &mut Decay) {
        while count >> *self.zoom > u8::MAX.into() && *self.zoom < MAX_ZOOM {
            *self.zoom += 1;
            // Rounding at random keeps the mean.
            for pixel in &mut self.pixels[1..] {
                *pixel = *pixel / 2 + u8::from(*pixel % 2 == 1 && random.uniform() < 0.5);
            }
        }
        self.pixels[0] = (count >> *self.zoom).try_into().unwrap_or(u8::MAX);
        *self.shutter = (count % (1 << *self.zoom)) as u32;
    }

    pub fn add(&mut self, count: u64, random: &mut Decay) {
        self.set_newest(self.newest() + count, random);
    }

    /// Takes from the newest parts that have any. From an earlier part it borrows a whole step.
    pub fn subtract(&mut self, count: u64, random: &mut Decay) {
        let mut newest = self.newest();
        while newest < count
            && let Some(pixel) = self.pixels[1..].iter_mut().find(|pixel| **pixel > 0)
        {
            *pixel -= 1;
            newest += 1 << *self.zoom;
        }
        self.set_newest(newest.saturating_sub(count), random);
    }

    /// Starts a new part, and forgets the oldest. The scale then gets as fine as the others allow.
    pub fn turn(&mut self, random: &mut Decay) {
        let share_of_step = f64::from(std::mem::take(self.shutter)) / (1u64 << *self.zoom) as f64;
        if share_of_step > 0.0 && random.uniform() < share_of_step {
            self.pixels[0] = self.pixels[0].saturating_add(1);
        }
        self.pixels.rotate_right(1);
        self.pixels[0] = 0;
        while *self.zoom > 0 && self.pixels.iter().all(|&pixel| pixel <= u8::MAX / 2) {
            *self.zoom -= 1;
            self.pixels.iter_mut().for_each(|pixel| *pixel *= 2);
        }
    }
}

#[test]
fn a_large_count_coarsens_the_scale_only_while_it_is_in_the_window() {
    let (mut zoom, mut shutter, mut pixels, random) = (0, 0, [0; 3], &mut Decay::default());
    let mut counter = Zoomed { zoom: &mut zoom, shutter: &mut shutter, pixels: &mut pixels };
    counter.add(1003, random);
    assert_eq!((*counter.zoom, counter.pixels[0], *counter.shutter), (2, 250, 3));
    counter.subtract(3, random);
    counter.turn(random);
    counter.add(8, random);
    counter.turn(random);
    assert_eq!(total(*counter.zoom, *counter.shutter, counter.pixels), 1008);
    counter.turn(random);
    assert_eq!((zoom, shutter, pixels), (0, 0, [0, 0, 8]));
}
