// Package script runs the CQL scripts under testdata through the Go driver, against a one-node cluster.
//
//	go test ./tests/script                                       all scripts
//	go test ./tests/script -run Scripts/expr/casts -rewrite      record one script's answers; read every line
//	go test ./tests/script -page-size 1 -flush                   no answer may depend on paging or flushes
//	go test ./tests/script -cassandra HOST                       check the recorded answers against Cassandra
//
// Each file has a keyspace of its own, which is in use, and is written $KEYSPACE in statements and answers.
// A file is a series of blocks: a command, its input, a line of four dashes, the answer and a blank line.
//
//	cql
//	CREATE TABLE cart (user int, item text, quantity int, PRIMARY KEY (user, item));
//	INSERT INTO cart (user, item, quantity) VALUES (?, ?, ?) <- 1, 'tea', unset;
//	SELECT item, quantity FROM cart;
//	SELECT price FROM cart;
//	----
//	item | quantity
//	tea  | null
//	Invalid: Undefined column name price in table $KEYSPACE.cart
//
// The commands are:
//
//	cql      Runs statements, each ended by a semicolon at the end of a line, and prints their rows, warnings
//	         and errors. After "<-" come the values to bind, as constants, unset, or raw(0x...) for bytes that
//	         are sent unchecked. The driver cannot bind a tuple, and shows a tuple of nulls as null.
//	prepare  Prints the bind variables of statements, and which of them make up the partition key.
//	flush    Writes the node's buffered rows to its files.
//	expire   Waits until a TTL of one second has passed.
//	restart  Kills the node and starts it again.
//
// The options of cql, written after the command, are:
//
//	page-size=N  fetches N rows at a time
//	types        prints each column's type beside its name
//	vertical     prints each column on a line of its own
//	sorted       sorts the rows as text
//	warnings     prints the warnings, which are otherwise left out
//	differs      marks a deliberate difference, which is not compared with Cassandra
//	harmful      is not even sent to Cassandra, which it would leave stuck
//
// Against Cassandra, errors are compared by code and warnings by number, and flush and restart do nothing.
// Its keyspaces, named by -keyspace-prefix and the file, are dropped before and after.
package script
