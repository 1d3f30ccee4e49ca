/// As `partition_point`, in time that grows with the logarithm of the answer's distance from `hint`.
#[inline]
pub fn partition_near<T>(items: &[T], hint: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let (mut low, mut high, mut stride) = (hint.min(items.len()), hint.min(items.len()), 1);
    while items.get(high).is_some_and(&is_before) {
        (low, high, stride) = (high + 1, (high + stride).min(items.len()), stride * 2);
    }
    while low > 0 && !is_before(&items[low - 1]) {
        (low, high, stride) = (low.saturating_sub(stride), low - 1, stride * 2);
    }
    low + items[low..high].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_hint_leads_to_the_same_answer() {
        let items: Vec<usize> = (0..40).collect();
        for length in 0..=40 {
            for (answer, hint) in (0..=length).flat_map(|answer| (0..45).map(move |hint| (answer, hint))) {
                assert_eq!(super::partition_near(&items[..length], hint, |&item| item < answer), answer);
            }
        }
    }
}
