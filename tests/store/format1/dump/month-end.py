# coding: cp1252
NAME = "café"
