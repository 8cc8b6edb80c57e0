// Package browsertest drives the console in Chromium. It is a module of its own,
// so that the browser driver stays out of users' dependencies.
package browsertest
