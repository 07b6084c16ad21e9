// Each function whose name begins with `case_` is checked against finite differences.

#[no_mangle]
pub fn case_indexing(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() - 1 {
        total += 100.0 * (x[i + 1] - x[i] * x[i]).powi(2) + (1.0 - x[i]).abs().sqrt();
    }
    total
}

#[no_mangle]
pub fn case_iterators(x: &[f64]) -> f64 {
    let largest = x.iter().cloned().fold(f64::MIN, f64::max);
    x.iter().zip(x.iter().rev()).map(|(a, b)| (a - largest).exp() * b.tanh()).sum::<f64>().ln_1p()
}

#[no_mangle]
pub fn case_vectors(x: &[f64]) -> f64 {
    let mut u: Vec<f64> = x.iter().map(|v| v.sin()).collect();
    let mut v = vec![0.0; u.len()];
    for _ in 0..3 {
        for i in 1..u.len() {
            v[i] = u[i] * u[i - 1] + x[0];
        }
        std::mem::swap(&mut u, &mut v);
    }
    u.push(x[1]);
    u.iter().map(|a| a * a).sum()
}

trait Force {
    fn at(&self, place: f64) -> Option<f64>;
}
struct Spring(f64);
struct Wall { side: u8, place: f64 }
impl Force for Spring {
    fn at(&self, place: f64) -> Option<f64> { Some(self.0 * place) }
}
impl Force for Wall {
    fn at(&self, place: f64) -> Option<f64> { (self.side > 0).then(|| (place - self.place).powi(3)) }
}

#[no_mangle]
pub fn case_traits(x: &[f64]) -> f64 {
    let forces: Vec<Box<dyn Force>> = vec![Box::new(Spring(x[0])), Box::new(Wall { side: 1, place: x[1] })];
    x.iter().map(|&place| forces.iter().filter_map(|force| force.at(place)).product::<f64>()).sum()
}
