// Package backup tests backup, restore, undrop and import with the real binary. Importing is tested from another
// Flotilla, and with -cassandra HOST from that Cassandra too.
package backup
