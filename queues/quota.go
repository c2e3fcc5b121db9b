package queues

import (
	"cmp"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/resources"
)

// unbounded is more than any amount, and can be added to itself.
const unbounded = math.MaxInt64 / 2

// quota bounds some resources, in order of name. Unlike a resources.Vector it
// tells a zero, which forbids, from a resource left out, which is unlimited.
type quota []bound

type bound struct {
	Resource resources.Name `json:"resource"`
	Amount   int64          `json:"amount"`
}

func (b bound) String() string { return string(b.Resource) + " " + quantity(b.Resource, b.Amount) }

func quantity(name resources.Name, amount int64) string {
	return new(resources.Quantity(name, amount)).String()
}

func (q quota) get(name resources.Name) (int64, bool) {
	for _, b := range q {
		if b.Resource == name {
			return b.Amount, true
		}
	}
	return 0, false
}

// excess returns the first resource that request uses and would take past its
// bound, and by how much. The amount is 0 if there is none.
func (q quota) excess(used, request resources.Vector) (resources.Name, int64) {
	for _, b := range q {
		if amount := request.Get(b.Resource); amount > 0 {
			if over := used.Get(b.Resource) + amount - b.Amount; over > 0 {
				return b.Resource, over
			}
		}
	}
	return "", 0
}

func (q quota) holds(used, request resources.Vector) bool {
	_, over := q.excess(used, request)
	return over == 0
}

// concerns reports whether v uses a resource that q bounds.
func (q quota) concerns(v resources.Vector) bool {
	return slices.ContainsFunc(q, func(b bound) bool { return v.Get(b.Resource) > 0 })
}

func (q quota) list() v1.ResourceList {
	if len(q) == 0 {
		return nil
	}
	list := make(v1.ResourceList, len(q))
	for _, b := range q {
		list[b.Resource] = resources.Quantity(b.Resource, b.Amount)
	}
	return list
}

func (r *reader) quota(v value) quota {
	var q quota
	for name, entry := range r.byResource(v) {
		if amount, ok := r.amount(name, entry); ok {
			q = append(q, bound{name, amount})
		}
	}
	slices.SortFunc(q, func(a, b bound) int { return cmp.Compare(a.Resource, b.Resource) })
	return q
}

// requestable matches the resources that a pod can ask for.
var requestable = regexp.MustCompile(`^(cpu|memory|pods|ephemeral-storage|hugepages-.+|.+/.+)$`)

// byResource reads a mapping whose keys are resources, under their Kubernetes
// names.
func (r *reader) byResource(v value) iter.Seq2[resources.Name, value] {
	return func(yield func(resources.Name, value) bool) {
		entries := r.entries(v)
		if len(entries) > maxResourceTypes {
			r.fault(v, "has more resources than the limit of %d", maxResourceTypes)
			return
		}
		seen := map[resources.Name]bool{}
		for _, entry := range entries {
			name := r.resourceName(entry)
			if seen[name] {
				r.fault(entry, "is set twice: vcore and cpu are the same resource")
			} else if !yield(name, entry) {
				return
			}
			seen[name] = true
		}
	}
}

func (r *reader) resourceName(entry value) resources.Name {
	plain, model, byModel := strings.Cut(entry.key, "@")
	switch {
	case plain == "vcore":
		plain = string(v1.ResourceCPU)
	case !resourceSyntax.MatchString(plain):
		r.fault(entry, "is not a resource name")
	case !requestable.MatchString(plain):
		r.warn(entry, "has no effect: no pod can request it; use vcore, memory, pods or a full name such as nvidia.com/gpu")
	}
	if byModel {
		return r.onModel(entry, resources.Name(plain), model)
	}
	return resources.Name(plain)
}

var (
	resourceSyntax = regexp.MustCompile(`^[\w./-]{1,320}$`)
	// Kubernetes reads a lone suffix as zero, which here would forbid the resource.
	startsWithNumber = regexp.MustCompile(`^\+?\.?\d`)
	// Parsing a quantity takes time in proportion to its value's digits.
	absurdQuantity = regexp.MustCompile(`[eE][-+]?\d{3}|.{64}`)
)

func (r *reader) amount(name resources.Name, v value) (int64, bool) {
	text := r.text(v)
	if absurdQuantity.MatchString(text) {
		r.fault(v, "%s is out of range", quote(text))
		return 0, false
	}
	parsed, err := resource.ParseQuantity(text)
	if err != nil || parsed.Sign() < 0 || !startsWithNumber.MatchString(text) {
		r.fault(v, "%s is not a quantity of 0 or more, such as 10, 500m or 1.5Gi", quote(text))
		return 0, false
	}
	amount := resources.Amount(name, parsed)
	if plain, _ := resources.SplitModel(name); plain != v1.ResourceCPU && strings.HasSuffix(text, "m") {
		r.warn(v, "%s is read as %d: m means thousandths, and M millions", text, amount)
	}
	return amount, true
}
