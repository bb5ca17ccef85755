"""Turns the exports of Control-M and PowerCenter into definitions."""
