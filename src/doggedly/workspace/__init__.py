"""Git: commits, work trees and delivery."""

from doggedly.workspace.repository import open_repository

__all__ = ["open_repository"]
