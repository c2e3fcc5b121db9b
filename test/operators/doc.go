// Package operators runs each manifest in examples/ through its real
// controller, beside Berth and a real control plane. No container runs.
//
// Kubernetes' own kinds are always tested. The flag -operators, which
// `make test-operators` sets, adds those whose operators must be built first.
// The modules under programs/ pin their versions.
package operators
