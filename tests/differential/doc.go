// Package differential sends the same random CQL to Flotilla and to Cassandra, and compares rows, their order,
// metadata and error codes.
//
//	make differential ARGS='-cassandra HOST'                    200,000 statements from 20 seeds
//	make differential ARGS='-cassandra HOST -seed 7 -seeds 1'   one seed again
//
// A seed gives a series of cases. A case is a keyspace with three small tables and 2,000 steps, and every other
// one has indexes. Cassandra answers each in one page; Flotilla pages at random, and is flushed and killed on the
// way. The first difference in a case is shrunk, and printed as a script for tests/script/testdata.
//
// The parts know little of each other:
//
//	generate*.go   seed -> steps
//	run.go         steps -> answers from both servers
//	compare.go     two answers -> how they differ
//	shrink.go      failing steps -> fewer and shorter ones
//	script.go      steps -> a script
//	tolerated.go   every difference that is allowed
//
// On Cassandra it touches only keyspaces named by -keyspace-prefix, which it drops.
package differential
