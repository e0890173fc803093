"""Git: commits, work trees and delivery."""
