// Package incident decides what deserves an alert.
package incident
