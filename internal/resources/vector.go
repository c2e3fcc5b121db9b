// Package resources does arithmetic on Kubernetes resource amounts.
package resources

import (
	"cmp"
	"iter"
	"math"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Name is a resource's Kubernetes name.
type Name = v1.ResourceName

// ceiling bounds every amount, so that the sum of two never overflows.
const ceiling = math.MaxInt64 / 2

// Vector is an immutable amount of each resource: CPU in thousandths, the rest
// in whole units. The zero value is nothing. Arithmetic allocates only when
// both sides hold something other than CPU, memory and pod slots.
type Vector struct {
	cpu, memory, pods int64
	others            []entry // sorted by name, without zeros
}

type entry struct {
	name   Name
	amount int64
}

// Of returns a vector holding one resource.
func Of(name Name, amount int64) Vector {
	switch {
	case name == v1.ResourceCPU:
		return Vector{cpu: amount}
	case name == v1.ResourceMemory:
		return Vector{memory: amount}
	case name == v1.ResourcePods:
		return Vector{pods: amount}
	case amount == 0:
		return Vector{}
	}
	return Vector{others: []entry{{name, amount}}}
}

// FromList converts Kubernetes quantities, rounding up as kube-scheduler does.
func FromList(list v1.ResourceList) Vector {
	var v Vector
	for name, quantity := range list {
		v = v.Add(Of(name, Amount(name, quantity)))
	}
	return v
}

// Amount converts a quantity to the unit that a Vector keeps for the resource.
func Amount(name Name, quantity resource.Quantity) int64 {
	scale := resource.Scale(0)
	if plain, _ := SplitModel(name); plain == v1.ResourceCPU {
		scale = resource.Milli
	}
	// Half the ceiling keeps one absurd request from saturating a sum, which
	// could not be undone when the pod goes.
	if quantity.AsApproximateFloat64() > ceiling/2*math.Pow10(int(scale)) {
		return ceiling / 2
	}
	return quantity.ScaledValue(scale)
}

// Quantity is the inverse of Amount.
func Quantity(name Name, amount int64) resource.Quantity {
	switch name, _ = SplitModel(name); {
	case name == v1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case IsExtended(name) || name == v1.ResourcePods || amount%1024 != 0 || amount%1_000_000 == 0 && amount%(1<<20) != 0:
		return *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.BinarySI)
}

// IsExtended reports whether a device plugin or an operator defines the
// resource, as with GPUs.
func IsExtended(name Name) bool { return strings.Contains(string(name), "/") }

// Get returns the amount of one resource.
func (v Vector) Get(name Name) int64 {
	switch name {
	case v1.ResourceCPU:
		return v.cpu
	case v1.ResourceMemory:
		return v.memory
	case v1.ResourcePods:
		return v.pods
	default:
		return v.other(name)
	}
}

func (v Vector) other(name Name) int64 {
	for _, e := range v.others {
		if e.name == name {
			return e.amount
		}
	}
	return 0
}

// All yields the non-zero amounts in a fixed order.
func (v Vector) All() iter.Seq2[Name, int64] {
	return func(yield func(Name, int64) bool) {
		for _, e := range [...]entry{{v1.ResourceCPU, v.cpu}, {v1.ResourceMemory, v.memory}, {v1.ResourcePods, v.pods}} {
			if e.amount != 0 && !yield(e.name, e.amount) {
				return
			}
		}
		for _, e := range v.others {
			if !yield(e.name, e.amount) {
				return
			}
		}
	}
}

// Add returns v + w.
func (v Vector) Add(w Vector) Vector {
	if len(w.others) == 0 {
		return Vector{add(v.cpu, w.cpu), add(v.memory, w.memory), add(v.pods, w.pods), v.others}
	}
	return v.combine(w, add)
}

// Sub returns v - w, which may be negative.
func (v Vector) Sub(w Vector) Vector {
	if len(w.others) == 0 {
		return Vector{sub(v.cpu, w.cpu), sub(v.memory, w.memory), sub(v.pods, w.pods), v.others}
	}
	return v.combine(w, sub)
}

// Negated returns -v.
func (v Vector) Negated() Vector { return Vector{}.Sub(v) }

// Beyond returns what v has over w: v - w without its negative amounts.
func (v Vector) Beyond(w Vector) Vector {
	return v.combine(w, func(a, b int64) int64 { return max(0, sub(a, b)) })
}

// Max returns the larger amount of each resource.
func (v Vector) Max(w Vector) Vector {
	return v.combine(w, func(a, b int64) int64 { return max(a, b) })
}

// Times returns v multiplied by a count.
func (v Vector) Times(count int) Vector {
	return v.combine(Vector{}, func(a, _ int64) int64 {
		if math.Abs(float64(a)*float64(count)) >= ceiling {
			return ceiling * int64(cmp.Compare(a, 0))
		}
		return a * int64(count)
	})
}

func add(a, b int64) int64 { return max(-ceiling, min(ceiling, a+b)) }
func sub(a, b int64) int64 { return add(a, -b) }

func (v Vector) combine(w Vector, op func(a, b int64) int64) Vector {
	out := Vector{cpu: op(v.cpu, w.cpu), memory: op(v.memory, w.memory), pods: op(v.pods, w.pods)}
	for left, right := v.others, w.others; len(left)+len(right) > 0; {
		var e entry
		switch {
		case len(right) == 0 || len(left) > 0 && left[0].name < right[0].name:
			e, left = entry{left[0].name, op(left[0].amount, 0)}, left[1:]
		case len(left) == 0 || right[0].name < left[0].name:
			e, right = entry{right[0].name, op(0, right[0].amount)}, right[1:]
		default:
			e, left, right = entry{left[0].name, op(left[0].amount, right[0].amount)}, left[1:], right[1:]
		}
		if e.amount != 0 {
			out.others = append(out.others, e)
		}
	}
	return out
}

// List converts v to Kubernetes quantities.
func (v Vector) List() v1.ResourceList {
	list := v1.ResourceList{}
	for name, amount := range v.All() {
		list[name] = Quantity(name, amount)
	}
	return list
}

// String formats v as "cpu=500m memory=1Gi".
func (v Vector) String() string {
	var parts []string
	for name, amount := range v.All() {
		quantity := Quantity(name, amount)
		parts = append(parts, string(name)+"="+quantity.String())
	}
	return strings.Join(parts, " ")
}
