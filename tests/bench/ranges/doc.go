// Package ranges measures, on three real nodes, what splits, many ranges and deleted data cost. It has only
// benchmarks, which fail if they miss their targets: make bench-ranges.
package ranges
