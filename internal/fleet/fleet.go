// Package fleet observes the proxies.
package fleet
