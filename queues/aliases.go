package queues

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
)

// Resources is an amount of each resource. Packages gang and queues share the type.
type Resources = resources.Vector

// Models says which resources are counted by model, and how a node's model is found.
type Models = resources.Models

// ResourcesOf returns the amounts in a list.
func ResourcesOf(list v1.ResourceList) Resources { return resources.FromList(list) }
