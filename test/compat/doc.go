// Package compat checks that what was written against a release, or stored by
// it, still works. Each directory of testdata is named after a release's commit,
// holds what that release produced, and never changes.
package compat
