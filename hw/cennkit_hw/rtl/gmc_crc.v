// One byte's step of the link's CRC, most significant bit first.
`include "gmc_link.vh"

module gmc_crc (
    input  wire [15:0] crc_i,
    input  wire [ 7:0] data_i,
    output reg  [15:0] crc_o
);
  always @* begin
    crc_o = crc_i ^ {data_i, 8'h00};
    repeat (8) crc_o = crc_o << 1 ^ (crc_o[15] ? `GMC_CRC_POLYNOMIAL : 16'h0000);
  end
endmodule
