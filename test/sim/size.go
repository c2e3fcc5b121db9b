package sim

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const gpuResource v1.ResourceName = "nvidia.com/gpu"

// size is an amount of room. The model does its own arithmetic, so that it
// cannot share a mistake with the engine.
type size struct{ cpu, gpu, pods int }

func (s size) plus(t size) size  { return size{s.cpu + t.cpu, s.gpu + t.gpu, s.pods + t.pods} }
func (s size) minus(t size) size { return s.plus(t.times(-1)) }
func (s size) times(n int) size  { return size{s.cpu * n, s.gpu * n, s.pods * n} }

func (s size) least(t size) size {
	return size{min(s.cpu, t.cpu), min(s.gpu, t.gpu), min(s.pods, t.pods)}
}

func (s size) most(t size) size { return s.plus(t).minus(s.least(t)) }

// fitsIn ignores the resources that s does not use.
func (s size) fitsIn(room size) bool {
	return s.cpu <= max(0, room.cpu) && s.gpu <= max(0, room.gpu) && s.pods <= max(0, room.pods)
}

func (s size) String() string { return fmt.Sprintf("%dcpu/%dgpu/%dpods", s.cpu, s.gpu, s.pods) }

func (s size) list() v1.ResourceList {
	list := v1.ResourceList{}
	for name, amount := range map[v1.ResourceName]int{v1.ResourceCPU: s.cpu, gpuResource: s.gpu, v1.ResourcePods: s.pods} {
		if amount > 0 {
			list[name] = *resource.NewQuantity(int64(amount), resource.DecimalSI)
		}
	}
	return list
}

// requests is list without the pod slot, which no container asks for.
func (s size) requests() v1.ResourceList { return size{cpu: s.cpu, gpu: s.gpu}.list() }

func sizeOf(list v1.ResourceList) size {
	gpus := list[gpuResource]
	return size{int(list.Cpu().Value()), int(gpus.Value()), int(list.Pods().Value())}
}

func total(pods []*pod) size { return sum(pods, func(*pod) bool { return true }) }
