package sim

import (
	"cmp"
	"slices"
)

// need is room wanted for one pod of a job.
type need struct {
	job  *job
	size size
}

func sizeOfAll(needs []need) size {
	var all size
	for _, n := range needs {
		all = all.plus(n.size)
	}
	return all
}

// bin is a node and its free room.
type bin struct {
	*node
	free size
}

// packs reports whether there is any way at all to put every need on a node.
// It searches exhaustively, so it does not share the planner's blind spots.
func packs(needs []need, bins []bin, allows func(*spec, *node) bool) bool {
	needs = slices.Clone(needs)
	slices.SortStableFunc(needs, func(a, b need) int {
		return cmp.Or(cmp.Compare(b.size.gpu, a.size.gpu), cmp.Compare(b.size.cpu, a.size.cpu))
	})
	return packer{slices.Clone(bins), allows}.place(needs, 0)
}

type packer struct {
	bins   []bin
	allows func(*spec, *node) bool
}

// place fills bins from first on. Equal needs go in order of bin, which spares
// trying their permutations.
func (p packer) place(needs []need, first int) bool {
	if len(needs) == 0 {
		return true
	}
	head, rest := needs[0], needs[1:]
	for i := first; i < len(p.bins); i++ {
		b := &p.bins[i]
		if !head.size.fitsIn(b.free) || !p.allows(&head.job.spec, b.node) {
			continue
		}
		next := 0
		if len(rest) > 0 && rest[0] == head {
			next = i
			if head.job.apart {
				next++
			}
		}
		b.free = b.free.minus(head.size)
		placed := p.place(rest, next)
		b.free = b.free.plus(head.size)
		if placed {
			return true
		}
	}
	return false
}
