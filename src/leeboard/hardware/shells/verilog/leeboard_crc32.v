// The remainder of Ethernet's CRC-32, a bit a cycle: a byte is in it nine cycles after `valid`.
module leeboard_crc32 (
    input  wire        clk,
    input  wire        clear,
    input  wire [ 7:0] data,
    input  wire        valid,
    output reg  [31:0] remainder
);
  reg [7:0] bits, pending;

  always @(posedge clk) begin
    bits <= valid ? data : bits >> 1;
    pending <= valid ? 8'hff : pending >> 1;
    if (pending[0]) remainder <= (remainder >> 1) ^ (remainder[0] != bits[0] ? 32'hedb88320 : 32'h0);
    if (clear) {remainder, pending} <= {32'hffffffff, 8'h00};
  end
endmodule
