"""Verification: does each stage of a build still compute what the source model does?"""
