// Package upgrade tests that stored data opens in later releases, and that a release refuses formats that are newer
// than itself. docs/formats.md says how a format is changed.
//
// Each folder under testdata is a fixture that one release wrote with `make fixture RELEASE=NAME`. It holds all that
// is expected of it, and never changes once its release is out:
//
//	cluster.tar.zst   the data folders of three nodes after kill -9, and a backup of them
//	reads             queries, and what that release answered before the nodes were killed
//	writes            statements to run next, and their answers
//	reads-after       the queries again, and their answers after those writes
package upgrade
