// Package deploy tests what a deployment rests on and needs no privileges: advertised addresses, the dashboard and
// alert rules, and the walkthroughs. docs/deploy.md says what its folders test.
package deploy
