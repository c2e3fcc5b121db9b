// Package infer derives a pod's gang from the workload that owns it.
//
// Each [Kind] of workload has an adapter, in a file of its own, which reads an
// unstructured object into roles: counts of pods with a template. [Kind.Read]
// turns those into an [Owner], which is all that Berth keeps of the object. A
// [Tracker] follows each pod up its chain of owners, and says what that means
// for the pod in an [Inference].
//
// The package does no I/O, reads no clock and imports no operator.
package infer
