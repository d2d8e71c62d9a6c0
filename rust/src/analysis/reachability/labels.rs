//! A graph's edges, and a summary of each node's ancestors that fits in one cache line.

use prefetch_index::prefetch_index;

use crate::ir::prefetch::burst;
use crate::pages::{map_ahead, mapped_list};

/// Few enough that their fresh pages are still in the cache when they are written.
const MAPPED_LABELS: usize = 1 << 12;
const LANDMARK_WORDS: usize = 5;
pub const LANDMARKS: u32 = LANDMARK_WORDS as u32 * u64::BITS;

/// Every node's predecessors, in ascending order and without repeats. There are fewer than 2^32 in all.
pub struct Edges {
    starts: Vec<u32>,
    predecessors: Vec<u32>,
}

impl Edges {
    pub fn collect(node_count: u32, mut list_predecessors: impl FnMut(u32, &mut Vec<u32>)) -> Self {
        let mut starts = Vec::with_capacity(node_count as usize + 1);
        let (mut predecessors, mut list) = (Vec::new(), Vec::new());
        starts.push(0);
        for node in 0..node_count {
            list.clear();
            list_predecessors(node, &mut list);
            list.sort_unstable();
            list.dedup();
            assert!(list.last().is_none_or(|&last| last < node), "node {node} is out of topological order");
            predecessors.extend_from_slice(&list);
            starts.push(predecessors.len() as u32);
        }
        predecessors.shrink_to_fit();
        Self { starts, predecessors }
    }

    #[inline]
    pub fn node_count(&self) -> u32 {
        (self.starts.len() - 1) as u32
    }

    #[inline]
    pub fn of(&self, node: u32) -> &[u32] {
        &self.predecessors[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Now and then, predecessors of nodes a little further on, whose entries in large tables are worth prefetching.
    #[inline]
    fn ahead(&self, node: u32) -> impl Iterator<Item = usize> {
        let places = self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize;
        burst(&self.predecessors, places, 3).iter().map(|&predecessor| predecessor as usize)
    }

    /// The predecessors of `node` that are numbered `first` or higher.
    #[inline]
    pub fn since(&self, node: u32, first: u32) -> &[u32] {
        let all = self.of(node);
        &all[all.partition_point(|&predecessor| predecessor < first)..]
    }

    /// The number of nodes in `first..=last` and of edges into them.
    pub fn size_between(&self, first: u32, last: u32) -> usize {
        let (start, end) = (first as usize, last as usize + 1);
        end - start + (self.starts[end] - self.starts[start]) as usize
    }

    /// The graph with its edges reversed and its nodes numbered from the other end.
    fn mirrored(&self) -> Self {
        let count = self.node_count();
        let mirror = |node: u32| count - 1 - node;
        let ahead = |place: usize, bursts| {
            burst(&self.predecessors, place..place + 1, bursts)
                .iter()
                .map(move |&above| mirror(above) as usize)
        };
        let mut starts = zeros(self.starts.len());
        for (place, &predecessor) in self.predecessors.iter().enumerate() {
            ahead(place, 4).for_each(|above| prefetch_index(&starts, above));
            starts[mirror(predecessor) as usize] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        // Each list is filled from its end, which leaves `starts` at its start.
        let mut predecessors = zeros(self.predecessors.len());
        for node in 0..count {
            for (&predecessor, place) in self.of(node).iter().zip(self.starts[node as usize] as usize..) {
                ahead(place, 4).for_each(|above| prefetch_index(&starts, above));
                ahead(place, 2).for_each(|above| prefetch_index(&predecessors, starts[above] as usize));
                let start = &mut starts[mirror(predecessor) as usize];
                *start -= 1;
                predecessors[*start as usize] = mirror(node);
            }
        }
        Self { starts, predecessors }
    }

    fn longest_paths(&self) -> LongestPaths {
        let count = self.node_count() as usize;
        let (mut depths, mut previous) = (mapped_list::<u32>(count), mapped_list(count));
        for node in 0..self.node_count() {
            self.ahead(node).for_each(|above| prefetch_index(&depths, above));
            let deepest = self.of(node).iter().map(|&above| (depths[above as usize] + 1, above)).max();
            let (depth, above) = deepest.unwrap_or((0, node));
            depths.push(depth);
            previous.push(above);
        }
        LongestPaths { depths, previous }
    }
}

fn zeros(count: usize) -> Vec<u32> {
    let mut list = mapped_list(count);
    list.resize(count, 0);
    list
}

/// The longest path that ends at each node.
struct LongestPaths {
    depths: Vec<u32>,
    /// The node before the last, or the node itself if the path has no edge.
    previous: Vec<u32>,
}

/// What is known of a node's ancestors, among which it counts itself.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Label {
    landmarks: [u64; LANDMARK_WORDS],
    depth: u32,
    /// The node's place in the preorder of a spanning forest. Ranks in `rank..subtree_end` are all ancestors.
    rank: u32,
    subtree_end: u32,
    /// No ancestor's rank lies outside `least_rank..=greatest_rank`.
    least_rank: u32,
    greatest_rank: u32,
}

const _: () = assert!(size_of::<Label>() == 64);

impl Label {
    #[inline]
    pub fn shares_landmark(&self, other: &Self) -> bool {
        self.landmarks.iter().zip(&other.landmarks).fold(0, |shared, (a, b)| shared | (a & b)) != 0
    }

    /// Whether `other` is an ancestor, if the labels tell: all of its ancestors would be this node's too.
    #[inline]
    pub fn includes(&self, other: &Self) -> Option<bool> {
        if (self.rank..self.subtree_end).contains(&other.rank) {
            return Some(true);
        }
        let missing =
            self.landmarks.iter().zip(&other.landmarks).fold(0, |missing, (a, b)| missing | (!a & b));
        let is_excluded = missing != 0
            || other.depth >= self.depth
            || other.least_rank < self.least_rank
            || other.greatest_rank > self.greatest_rank;
        is_excluded.then_some(false)
    }
}

/// A graph and the labels of its nodes.
pub struct View {
    pub edges: Edges,
    labels: Vec<Label>,
}

impl View {
    /// The graph and its mirror image, labelled with the same landmarks, at most [`LANDMARKS`] of them.
    pub fn pair(edges: Edges, landmark_count: u32) -> [Self; 2] {
        let mirrored = edges.mirrored();
        let (down, up) = (edges.longest_paths(), mirrored.longest_paths());
        let landmarks = choose_landmarks(&edges, &mirrored, landmark_count);
        let landmarks = landmarks.into_iter().enumerate();
        let labels = label(&edges, &down.depths, &Forest::new(&up), landmarks.clone());
        let landmarks = landmarks.rev().map(|(bit, node)| (bit, edges.node_count() - 1 - node));
        let mirrored_labels = label(&mirrored, &up.depths, &Forest::new(&down), landmarks);
        [Self { edges, labels }, Self { edges: mirrored, labels: mirrored_labels }]
    }

    #[inline]
    pub fn label(&self, node: u32) -> &Label {
        &self.labels[node as usize]
    }
}

/// The best-connected node of each of `count` equal stretches, so that a long path is likely to cross one.
fn choose_landmarks(edges: &Edges, mirrored: &Edges, count: u32) -> Vec<u32> {
    let nodes = edges.node_count();
    let count = count.min(nodes);
    let boundary = |stretch: u32| (u64::from(stretch) * u64::from(nodes) / u64::from(count)) as u32;
    let paths_through =
        |&node: &u32| edges.of(node).len() as u64 * mirrored.of(nodes - 1 - node).len() as u64;
    (0..count)
        .filter_map(|stretch| (boundary(stretch)..boundary(stretch + 1)).max_by_key(paths_through))
        .collect()
}

/// A spanning forest, as the size of each node's subtree and the end of its ranks.
struct Forest(Vec<[u32; 2]>);

impl Forest {
    /// A node's parent is the successor that starts the longest path, which keeps long chains in one piece.
    /// `mirrored` is of the graph's mirror image.
    fn new(mirrored: &LongestPaths) -> Self {
        let count = mirrored.previous.len();
        let parents = mirrored.previous.iter().rev().map(|&parent| count - 1 - parent as usize).enumerate();
        let mut subtrees = mapped_list(count);
        subtrees.resize(count, [1, 0]);
        let fetch = |subtrees: &[[u32; 2]], node: usize, bursts| {
            let later = burst(&mirrored.previous, count - 1 - node..count - node, bursts);
            later.iter().for_each(|&parent| prefetch_index(subtrees, count - 1 - parent as usize));
        };
        for (node, parent) in parents.clone().filter(|(node, parent)| node != parent) {
            fetch(&subtrees, node, -4);
            subtrees[parent][0] += subtrees[node][0];
        }
        // Parents are numbered higher, so going down hands each node its ranks before its children ask for theirs.
        let mut forest_end = 0;
        for (node, parent) in parents.rev() {
            fetch(&subtrees, node, 3);
            let [size, _] = subtrees[node];
            let next_free = if node == parent { &mut forest_end } else { &mut subtrees[parent][1] };
            let rank = *next_free;
            *next_free += size;
            subtrees[node][1] = rank + 1;
        }
        Self(subtrees)
    }
}

/// `landmarks` holds the bit and the node of each, by ascending node.
fn label(
    edges: &Edges,
    depths: &[u32],
    forest: &Forest,
    landmarks: impl Iterator<Item = (usize, u32)>,
) -> Vec<Label> {
    let (mut labels, mut landmarks) = (Vec::<Label>::with_capacity(depths.len()), landmarks.peekable());
    for ((node, &depth), &[size, subtree_end]) in (0..).zip(depths).zip(&forest.0) {
        if labels.len().is_multiple_of(MAPPED_LABELS) {
            map_ahead(&mut labels, MAPPED_LABELS);
        }
        edges.ahead(node).for_each(|above| prefetch_index(&labels, above));
        let rank = subtree_end - size;
        let mut own = Label {
            landmarks: [0; LANDMARK_WORDS],
            depth,
            rank,
            subtree_end,
            least_rank: rank,
            greatest_rank: rank,
        };
        for &predecessor in edges.of(node) {
            let above = &labels[predecessor as usize];
            own.landmarks = std::array::from_fn(|word| own.landmarks[word] | above.landmarks[word]);
            own.least_rank = own.least_rank.min(above.least_rank);
            own.greatest_rank = own.greatest_rank.max(above.greatest_rank);
        }
        labels.push(own);
        if let Some((bit, _)) = landmarks.next_if(|&(_, landmark)| landmark == node) {
            labels[node as usize].landmarks[bit / 64] |= 1 << (bit % 64);
        }
    }
    labels
}
