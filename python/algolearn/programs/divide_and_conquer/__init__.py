"""The maximum subarray, which the CLRS benchmark files under divide and conquer."""
