// Package autoscaler runs Karpenter, with its kwok provider, beside Berth and a
// real control plane. The nodes that it adds are only objects.
//
// The tests have the build tag karpenter, which `make test-autoscaler` sets,
// because Karpenter must be built first. The module under karpenter/ pins its version.
package autoscaler
